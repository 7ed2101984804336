import pytest

from tests.support.mirror import MirrorUnderTest, mirror  # noqa: F401


@pytest.fixture
def other(mirror):  # noqa: F811
    """A second pipeline, with the same ledger and connections."""
    second = MirrorUnderTest(mirror.source, mirror.target)
    yield second
    second.cancel_jobs()
    second.cluster.close()
