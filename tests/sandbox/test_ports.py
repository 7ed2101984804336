"""Choosing a port for a server that binds it much later."""

import socket
import subprocess
import sys

from sandbox import ports
from sandbox.ports import HOST, free_port


def given_to_another_process(preferred):
    program = f"from sandbox.ports import free_port; print(free_port({preferred}))"
    return int(subprocess.check_output([sys.executable, "-c", program], timeout=120))


def test_a_port_that_is_not_bound_yet_is_given_to_nobody_else():
    port = free_port()

    assert given_to_another_process(preferred=port) != port
    assert free_port(preferred=port) != port
    with socket.create_server((HOST, port)) as server:
        assert server.getsockname() == (HOST, port)


def test_a_port_is_given_again_once_its_process_has_ended():
    port = given_to_another_process(preferred=None)

    assert free_port(preferred=port) == port


def test_no_port_is_one_that_the_kernel_gives_to_outgoing_connections(tmp_path, monkeypatch):
    (tmp_path / "range").write_text("12000\t65535\n")
    monkeypatch.setattr(ports, "_EPHEMERAL_RANGE", tmp_path / "range")

    assert max(free_port() for _ in range(10)) < 12000
