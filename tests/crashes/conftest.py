from contextlib import closing

import pytest

pytest.register_assert_rewrite("tests.crashes.world", "tests.crashes.scenarios")

from tests.crashes.world import World  # noqa: E402
from tests.support.stack import scratch_database  # noqa: E402


@pytest.fixture(scope="module")
def new_world(mysql_server, tmp_path_factory):
    """Gives the one world as it was at first, since making databases takes longer than most cases do."""
    with scratch_database(mysql_server) as source, scratch_database(mysql_server) as target:
        world = World(source, target, tmp_path_factory.mktemp("crashes") / "ledger.db")
        beginning = world.save()

        def reset():
            world.restore(beginning)
            return world

        with closing(world.shop):
            yield reset


@pytest.fixture
def world(new_world):
    return new_world()
