import pytest

from tests.support.mirror import MirrorUnderTest


@pytest.fixture
def other(mirror):
    """A second pipeline, with the same ledger and connections."""
    second = MirrorUnderTest(mirror.source, mirror.target)
    yield second
    second.cancel_jobs()
    second.cluster.close()
