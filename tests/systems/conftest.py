"""The examples in dags/examples, each on a copy of its files and on databases of its own."""

import pytest

pytest.register_assert_rewrite("tests.support.examples")

from tests.support.examples import wired_examples  # noqa: E402


@pytest.fixture
def examples(source, target, cluster, make_database, tmp_path):
    """Asks for `make_database` so that its jobs end before those databases are dropped."""
    with wired_examples(source, target, cluster, tmp_path) as wired:
        yield wired
