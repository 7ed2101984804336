from contextlib import closing, contextmanager

import pytest

pytest.register_assert_rewrite("tests.crashes.world", "tests.crashes.scenarios")

from tests.crashes.postgres_shop import quiet_postgres  # noqa: E402
from tests.crashes.world import World  # noqa: E402
from tests.support.stack import scratch_database  # noqa: E402


@contextmanager
def _resettable(source, mysql_server, directory):
    """Gives the one world as it was at first, since making databases takes longer than most cases do."""
    with scratch_database(mysql_server) as target:
        world = World(source, target, directory / "ledger.db")
        beginning = world.save()

        def reset():
            world.restore(beginning)
            return world

        with closing(world.shop):
            yield reset


@pytest.fixture(scope="module")
def new_world(mysql_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("crashes")
    with scratch_database(mysql_server) as source, _resettable(source, mysql_server, directory) as reset:
        yield reset


@pytest.fixture(scope="package")
def new_postgres_world(mysql_server, run_dir):
    directory = run_dir / "crashes"
    with quiet_postgres(directory / "postgres") as source, _resettable(source, mysql_server, directory) as reset:
        yield reset


@pytest.fixture
def new_world_of(request):
    """By the source's engine."""
    return lambda engine: request.getfixturevalue("new_postgres_world" if engine == "postgres" else "new_world")()


@pytest.fixture
def world(new_world):
    return new_world()
