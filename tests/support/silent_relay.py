"""A way to a database that can lose its connections as a firewall does, with every socket left open."""

import socket
import threading
from contextlib import suppress
from dataclasses import replace


class SilentRelay:
    def __init__(self, database):
        self._behind, self._sockets, self._lost = (database.host, database.port), [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.database = replace(database, host="127.0.0.1", port=self._listener.getsockname()[1])
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_connections(self):
        """New ones work."""
        self._lost.update(self._sockets)

    def lead_to(self, database):
        self._behind = database.host, database.port

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                try:
                    ends = near, socket.create_connection(self._behind)
                except ConnectionError:
                    near.close()
                    continue
                self._sockets += ends
                for way in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=way, daemon=True).start()

    def _pass_on(self, reading, writing):
        with suppress(OSError):
            while (data := reading.recv(1 << 16)) and reading not in self._lost:
                writing.sendall(data)
        with suppress(OSError):
            if reading not in self._lost:
                writing.shutdown(socket.SHUT_RDWR)
