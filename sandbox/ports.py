"""Ports on the loopback interface."""

import random
import socket
from contextlib import suppress
from pathlib import Path

from sandbox.errors import SandboxError

HOST = "127.0.0.1"

_CANDIDATES = range(10000, 32000)
_EPHEMERAL_RANGE = Path("/proc/sys/net/ipv4/ip_local_port_range")
_claims: list[socket.socket] = []


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port(preferred: int | None = None) -> int:
    """A port that nothing listens on and that no living process was given before: `preferred`, if that is one."""
    candidates = random.SystemRandom().sample(_candidates(), 200)
    for port in [preferred, *candidates] if preferred else candidates:
        # In this order, or the probe could be in the way of the server that the port belongs to.
        if _claim(port) and is_free(port):
            return port
    raise SandboxError(f"Found no free port from {_CANDIDATES[0]} to {_CANDIDATES[-1]} on {HOST}.")


def _candidates() -> list[int]:
    """If there are enough, only ports that the kernel gives to no outgoing connection."""
    with suppress(OSError):
        low, high = map(int, _EPHEMERAL_RANGE.read_text().split())
        if len(outside := [port for port in _CANDIDATES if not low <= port <= high]) >= 1000:
            return outside
    return list(_CANDIDATES)


def _claim(port: int) -> bool:
    """Hold the UDP port of that number until this process ends, as a lock that every other process sees.

    The TCP port itself looks free for as long as its server boots or is down.
    """
    claim = socket.socket(type=socket.SOCK_DGRAM)
    try:
        claim.bind((HOST, port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    return True
