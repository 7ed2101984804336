"""Which Flink a test's `cluster` fixture gives it. Unless it says otherwise, that is the real one."""

import pytest

fake_in_ci = pytest.mark.parametrize("cluster", ["fake", pytest.param("real", marks=pytest.mark.slow)], indirect=True)
"""For a test of logic: `make test` runs it on the fake, and `make test-all` on the real cluster as well."""


def logs_of(cluster):
    return "".join(log.read_text(errors="replace") for log in cluster.log_dir.glob("*.log"))
