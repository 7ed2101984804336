"""The download cache."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.cache import cached


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("FLINKCDC_CACHE", str(tmp_path))


def test_an_interrupted_install_is_redone_from_nothing():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("tool", interrupted)
    folder = cached("tool", lambda folder: (folder / "whole").touch())

    assert (folder / "whole").exists()
    assert not (folder / "half").exists()


def test_simultaneous_callers_install_once():
    installs = []

    with ThreadPoolExecutor(8) as threads:
        folders = set(threads.map(lambda _: cached("tool", installs.append), range(8)))

    assert installs == list(folders)
