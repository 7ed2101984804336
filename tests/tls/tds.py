"""The start of SQL Server's protocol, up to the login. Enough to see whom a real driver sends its password to."""

import socketserver
import ssl
import struct
from contextlib import contextmanager, suppress
from threading import Thread

from sandbox.ports import HOST

_REPLY, _LOGIN, _PRELOGIN = 4, 16, 18
_ENCRYPTION_ON, _NO_ENCRYPTION = 1, 2


class _Handler(socketserver.StreamRequestHandler):
    timeout = 30

    def handle(self):
        with suppress(OSError, struct.error):
            self._receive()
            offer = _ENCRYPTION_ON if self.server.context else _NO_ENCRYPTION
            # A table of two options, the version and the encryption, and then their values.
            self._send(_REPLY, struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 255) + bytes([16, 0, 0, 0, 0, 0, offer]))
            if self.server.context and self._decrypted()[:1] == bytes([_LOGIN]):
                self.server.logins.append("encrypted")
            elif not self.server.context and self._receive()[0] == _LOGIN:
                self.server.logins.append("clear")

    def _decrypted(self):
        """The handshake travels inside the protocol's packets, and what follows it does not."""
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = self.server.context.wrap_bio(incoming, outgoing, server_side=True)
        while not tls.version():
            incoming.write(self._receive()[1])
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            if outgoing.pending:
                self._send(_PRELOGIN, outgoing.read())
        while data := self.rfile.read1():
            incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                return tls.read()
        return b""

    def _receive(self):
        kind, _, length = struct.unpack(">BBH4x", self.rfile.read(8))
        return kind, self.rfile.read(length - 8)

    def _send(self, kind, data):
        self.wfile.write(struct.pack(">BBH4x", kind, 1, len(data) + 8) + data)


@contextmanager
def sql_server_door(certificate):
    """Yields its port, and a list that tells how each login arrived. Without a certificate, it offers no TLS."""
    with socketserver.ThreadingTCPServer((HOST, 0), _Handler) as server:
        server.logins, server.context = [], certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            server.context.maximum_version = ssl.TLSVersion.TLSv1_2
            server.context.load_cert_chain(certificate)
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1], server.logins
        finally:
            server.shutdown()
