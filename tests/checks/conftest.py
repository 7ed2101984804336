from contextlib import ExitStack

import pytest

from tests.support.comparing import PAIRINGS, Sides
from tests.support.stack import scratch_database


@pytest.fixture(scope="module")
def _databases(request):
    """Kept for a module, since PostgreSQL is slow to make and drop one."""
    with ExitStack() as stack:
        made = {}

        def get(engine, role):
            if (engine, role) not in made:
                server = request.getfixturevalue(f"{engine}_server")
                made[engine, role] = stack.enter_context(scratch_database(server))
            return made[engine, role]

        yield get


@pytest.fixture
def make_sides(_databases):
    def empty(engine, role):
        database = _databases(engine, role)
        if engine == "postgres":
            database.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        else:
            database.run(f"DROP DATABASE {database.name}; CREATE DATABASE {database.name}")
        return database

    return lambda source="mysql", target="mysql": Sides(empty(source, "source"), empty(target, "target"))


@pytest.fixture
def sides(make_sides):
    """MySQL to MySQL."""
    return make_sides()


@pytest.fixture(params=PAIRINGS, ids="-".join)
def every_pairing(request, make_sides):
    return make_sides(*request.param)


@pytest.fixture(params=PAIRINGS[1:3], ids="-".join)
def across_engines(request, make_sides):
    return make_sides(*request.param)


@pytest.fixture(params=[False, True], ids=["sample", "full"])
def full(request):
    return request.param
