"""Pods on the loopback interface.

Kubernetes takes no loopback address for a pod. So it is told of 10.a.b.c, while the pod listens on 127.a.b.c. The API
server comes through a tunnel, as it does on a hosted cluster, and the tunnel turns the one into the other.
"""

from __future__ import annotations

import select
import socket
import socketserver
from pathlib import Path


def tunnel_socket(directory: Path) -> Path:
    return directory / "tunnel"


def hosts_file(directory: Path, pod: str) -> Path:
    """It stands for the cluster's DNS. To each pod, `localhost` is itself."""
    return directory / "hosts" / pod


def resolver_options(directory: Path, pod: str) -> list[str]:
    return [
        f"-Djdk.net.hosts.file={hosts_file(directory, pod)}",
        "-Dsun.net.inetaddr.ttl=0",
        "-Dsun.net.inetaddr.negative.ttl=0",
    ]


def on_loopback(address: str) -> str:
    return f"127.{address.partition('.')[2]}"


class _Connection(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self) -> None:
        host, _, port = self.rfile.readline().split()[1].decode().rpartition(":")
        while self.rfile.readline().strip():
            pass
        try:
            with socket.create_connection((on_loopback(host), int(port))) as pod:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {pod: self.connection, self.connection: pod}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)
        except OSError:
            return


class Tunnel(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, directory: Path) -> None:
        tunnel_socket(directory).unlink(missing_ok=True)
        super().__init__(str(tunnel_socket(directory)), _Connection)
