"""Starting, killing and restarting servers."""

import re
import socket
from ipaddress import ip_address
from pathlib import Path

import pytest

from sandbox.errors import SandboxError
from sandbox.flink import Flink
from sandbox.mysql import MySQL
from sandbox.ports import HOST, free_port
from sandbox.postgres import Postgres
from sandbox.server import probe
from tests.support.stack import scratch_database

LISTENING = "0A"


def listening_hosts(server):
    """The addresses on which the server's process accepts TCP connections."""
    process = Path(f"/proc/{server.pid}")
    inodes = set(re.findall(r"socket:\[(\d+)]", " ".join(str(fd.resolve()) for fd in (process / "fd").iterdir())))
    rows = [line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()[1:]]
    packed = [bytes.fromhex(row[1].split(":")[0]) for row in rows if row[3] == LISTENING and row[9] in inodes]
    # The kernel prints an address as little-endian words.
    return {str(ip_address(b"".join(each[i : i + 4][::-1] for i in range(0, len(each), 4)))) for each in packed}


@pytest.fixture(scope="module", params=[MySQL, Postgres])
def database_server(request, run_dir):
    with request.param(run_dir / f"own-{request.param.__name__}") as server:
        yield server


@pytest.fixture(scope="module")
def small_cluster(tmp_path_factory):
    # By default a TaskManager takes 50 s to notice that its JobManager is gone.
    heartbeat = {"heartbeat.interval": "1 s", "heartbeat.timeout": "10 s"}
    directory = tmp_path_factory.mktemp("small-flink")
    with Flink(directory, slots=1, state_dirs=False, few_rows=True, config=heartbeat) as cluster:
        yield cluster


@pytest.fixture
def busy_port():
    with socket.create_server((HOST, 0)) as listener:
        yield listener.getsockname()[1]


def test_a_database_listens_on_loopback_only(database_server):
    assert listening_hosts(database_server) == {HOST}


def test_a_killed_database_comes_back_with_its_data(database_server):
    with scratch_database(database_server.address) as database:
        database.run("CREATE TABLE items (id INT PRIMARY KEY); INSERT INTO items VALUES (1)")

        database_server.kill()
        assert not database_server.is_ready()
        database_server.start()

        assert database.rows("SELECT id FROM items") == [(1,)]


def test_flink_listens_on_loopback_only(small_cluster):
    for server in (small_cluster.job_manager, small_cluster.task_manager, small_cluster.gateway):
        assert listening_hosts(server) == {HOST}, server.name


def test_a_cluster_can_have_one_slot_and_no_state_directories(small_cluster):
    rest_url = small_cluster.address.rest_url

    assert {each["slotsNumber"] for each in probe(f"{rest_url}/taskmanagers")["taskmanagers"]} == {1}
    assert "checkpointing" not in small_cluster.job_manager.log.read_text()


@pytest.mark.slow
def test_a_killed_job_manager_comes_back_on_its_port(small_cluster):
    small_cluster.job_manager.kill()
    assert not probe(f"{small_cluster.address.rest_url}/overview")

    small_cluster.start()

    assert probe(f"{small_cluster.address.rest_url}/overview")["slots-total"] == 1


def test_a_busy_port_is_avoided(busy_port):
    assert free_port(preferred=busy_port) != busy_port


def test_a_busy_port_that_was_asked_for_is_reported(busy_port, tmp_path):
    with pytest.raises(SandboxError, match=f"MySQL cannot start: port {busy_port} is in use"):
        MySQL(tmp_path, port=busy_port).start()


def test_a_server_that_cannot_start_shows_its_log(tmp_path):
    with pytest.raises(SandboxError, match="no-such-option"):
        MySQL(tmp_path, settings={"no-such-option": "1"}).start()
