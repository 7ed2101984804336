import pytest

pytest.register_assert_rewrite("tests.support.mirror")

from tests.support.mirror import mirror  # noqa: E402, F401
