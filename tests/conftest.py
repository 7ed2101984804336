"""Real servers for the tests.

Each starts when a test first needs it. To keep them up between runs, start `python -m sandbox up --postgres --state
FILE` and set FLINKCDC_STACK=FILE.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sandbox.addresses import ClusterAddress, DatabaseAddress, Engine, StackAddresses
from sandbox.flink import AWKWARD_ZONE, Flink
from sandbox.lifetime import run_directory
from sandbox.mysql import MySQL
from sandbox.postgres import Postgres
from tests.support.stack import ScratchDatabase, scratch_database

# Airflow reads these when it is first imported, and would otherwise use the developer's own ~/airflow.
os.environ["AIRFLOW_HOME"] = tempfile.mkdtemp(prefix="flinkcdc-airflow-home-")
os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    max_examples=50,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def attached_stack() -> StackAddresses | None:
    """The servers that FLINKCDC_STACK names, if it is set."""
    state = os.environ.get("FLINKCDC_STACK")
    if not state:
        return None
    if not Path(state).is_file():
        pytest.fail(f"FLINKCDC_STACK names {state}, which does not exist. Run `python -m sandbox up --state {state}`.")
    return StackAddresses.read(Path(state))


@pytest.fixture(scope="session")
def run_dir() -> Iterator[Path]:
    with run_directory() as directory:
        yield directory


@pytest.fixture(scope="session")
def mysql_server(attached_stack: StackAddresses | None, run_dir: Path) -> Iterator[DatabaseAddress]:
    if attached_stack:
        yield attached_stack.mysql
    else:
        with MySQL(run_dir / "mysql") as server:
            yield server.address


@pytest.fixture(scope="session")
def postgres_server(attached_stack: StackAddresses | None, run_dir: Path) -> Iterator[DatabaseAddress]:
    if attached_stack:
        yield attached_stack.postgres or pytest.fail("FLINKCDC_STACK has no PostgreSQL. Start it with --postgres.")
    else:
        with Postgres(run_dir / "postgres") as server:
            yield server.address


@pytest.fixture(scope="session")
def flink_cluster(
    attached_stack: StackAddresses | None, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[ClusterAddress]:
    if attached_stack:
        yield attached_stack.flink
    else:
        # pytest keeps its last few folders, so Flink's logs can be read after a failure.
        with Flink(tmp_path_factory.mktemp("flink"), time_zone=AWKWARD_ZONE) as cluster:
            yield cluster.address


@pytest.fixture
def make_database(request: pytest.FixtureRequest) -> Iterator[Callable[[Engine], ScratchDatabase]]:
    """Makes empty databases, on "mysql" or "postgres", that are dropped after the test."""
    with ExitStack() as databases:

        def make(engine: Engine = "mysql") -> ScratchDatabase:
            return databases.enter_context(scratch_database(request.getfixturevalue(f"{engine}_server")))

        yield make


@pytest.fixture
def source(mysql_server: DatabaseAddress) -> Iterator[ScratchDatabase]:
    with scratch_database(mysql_server) as database:
        yield database


@pytest.fixture
def target(mysql_server: DatabaseAddress) -> Iterator[ScratchDatabase]:
    with scratch_database(mysql_server) as database:
        yield database
