"""Ports on the loopback interface."""

import random
import socket

from sandbox.errors import SandboxError

HOST = "127.0.0.1"

# Below the kernel's ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
_CANDIDATES = range(15000, 32000)
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port(preferred: int | None = None) -> int:
    """A port that nothing listens on and that was not handed out before: `preferred`, if that is one."""
    candidates = random.SystemRandom().sample(_CANDIDATES, 200)
    for port in [preferred, *candidates] if preferred else candidates:
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise SandboxError(f"Found no free port from {_CANDIDATES[0]} to {_CANDIDATES[-1]} on {HOST}.")
