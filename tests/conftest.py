"""Real servers for the tests.

Each starts when a test first needs it, and is shared with the tests that other workers run meanwhile. To keep them up
between runs, start `python -m sandbox up --with postgres --state FILE` and set FLINKCDC_STACK=FILE.
"""

import atexit
import gc
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from xdist.remote import Producer
from xdist.scheduler import LoadFileScheduling
from xdist.workermanage import WorkerController

from sandbox.addresses import ClusterAddress, DatabaseAddress, Engine, StackAddresses
from sandbox.lifetime import run_directory
from sandbox.mysql import SMALL, MySQL
from tests.fake_flink.running import running_cluster
from tests.support.shared_servers import Address, SharedServers, ask
from tests.support.stack import ScratchDatabase, scratch_database

# Airflow reads these when it is first imported, and would otherwise use the developer's own ~/airflow.
os.environ["AIRFLOW_HOME"] = tempfile.mkdtemp(prefix="flinkcdc-airflow-home-")
os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)

pytest_plugins = ["tests.support.mirror", "tests.support.examples", "tests.support.flink_jobs", "tests.support.sites"]
pytest.register_assert_rewrite("tests.support.edits")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    max_examples=50,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


_SERVERS = pytest.StashKey[SharedServers]()
# Long, though few of their tests use the shared cluster.
_LONG_FILES = (
    "test_round_trip.py",
    "test_real_airflow.py",
    "test_chaos.py",
    "test_every_effect.py",
    "test_page.py",
    "test_dag_runs.py",
)


class _ByFile(LoadFileScheduling):
    """One worker takes all files that run tasks by `dag.test()`, as its first run in a process is very slow."""

    def _split_scope(self, nodeid: str) -> str:
        file = super()._split_scope(nodeid)
        runs_tasks = file.startswith(("tests/operators/", "tests/lineage/test_tasks.py"))
        return "dag.test" if runs_tasks and not file.endswith("test_real_airflow.py") else file


def pytest_xdist_make_scheduler(config: pytest.Config, log: Producer) -> LoadFileScheduling | None:
    return _ByFile(config, log) if config.getvalue("dist") == "loadfile" else None


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_SERVERS] = servers = SharedServers(config.rootpath / ".pytest_cache" / "server-logs")
    config.add_cleanup(servers.close)


def pytest_configure_node(node: WorkerController) -> None:
    node.workerinput["servers"] = channel = node.gateway.newchannel()
    node.config.stash[_SERVERS].serve(channel)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Workers take the long files first, so that none is left alone with one at the end."""
    if hasattr(config, "workerinput"):
        on_flink = Counter(item.path for item in items if {"cluster", "flink_cluster"} & {*item.fixturenames})
        items.sort(key=lambda item: (item.path.name not in _LONG_FILES, -on_flink[item.path]))


def pytest_collection_finish() -> None:
    # Each full collection would otherwise walk all of Airflow and Great Expectations.
    gc.freeze()
    gc.set_threshold(20_000)


def _shared(config: pytest.Config, name: str) -> Address:
    if state := os.environ.get("FLINKCDC_STACK"):
        if not Path(state).is_file():
            pytest.fail(f"FLINKCDC_STACK names {state}, which does not exist. See `python -m sandbox up --help`.")
        address = getattr(StackAddresses.read(Path(state)), name.partition("_for_")[0])
        return address or pytest.fail(f"FLINKCDC_STACK has no {name}. Start it with --with {name}.")
    if hasattr(config, "workerinput"):
        return ask(config.workerinput["servers"], name)
    return config.stash[_SERVERS].address(name)


@pytest.fixture(scope="session")
def run_dir() -> Iterator[Path]:
    with run_directory() as directory:
        yield directory


@pytest.fixture(scope="session")
def mysql_server(pytestconfig: pytest.Config) -> DatabaseAddress:
    return _shared(pytestconfig, "mysql")


@pytest.fixture(scope="session")
def postgres_server(pytestconfig: pytest.Config) -> DatabaseAddress:
    return _shared(pytestconfig, "postgres")


@pytest.fixture(scope="session")
def flink_cluster(pytestconfig: pytest.Config) -> ClusterAddress:
    return _shared(pytestconfig, "flink")


@pytest.fixture(scope="module")
def fake_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ClusterAddress]:
    """In place of `flink_cluster`, for tests of logic whose jobs are mirrors from MySQL to MySQL."""
    with running_cluster(tmp_path_factory.mktemp("fake-flink")) as address:
        yield address


@pytest.fixture(scope="module")
def cluster(request: pytest.FixtureRequest) -> ClusterAddress:
    """The real one, unless the test is marked `fake_in_ci`. A file of tests that needs other jars overrides this."""
    return request.getfixturevalue("fake_cluster" if getattr(request, "param", None) == "fake" else "flink_cluster")


@pytest.fixture(scope="session")
def shared_server(pytestconfig: pytest.Config) -> Callable[[str], Address]:
    """Any of them by name, such as "kafka"."""
    return lambda name: _shared(pytestconfig, name)


@pytest.fixture(scope="module")
def own_mysql(tmp_path_factory: pytest.TempPathFactory) -> Iterator[MySQL]:
    """A server for one file's tests, which may change its global settings, purge its log or kill it."""
    with MySQL(tmp_path_factory.mktemp("mysql"), settings=SMALL) as server:
        yield server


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
