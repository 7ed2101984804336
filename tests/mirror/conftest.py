from tests.support.mirror import mirror  # noqa: F401
