"""Programs from conda-forge, with no conda on the machine."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import rattler

from sandbox.cache import cache_dir, cached
from sandbox.errors import SandboxError


def environment(name: str, *specs: str) -> Path:
    """The prefix of a cached environment that holds the given packages."""
    return cached(name, lambda prefix: _install(_solve(specs), prefix))


def clone(original: Path, prefix: Path) -> None:
    """Install an environment again at another path, from the packages that are already downloaded."""
    _install([rattler.PrefixRecord.from_path(path) for path in (original / "conda-meta").glob("*.json")], prefix)


# Rattler's exceptions have no common base class, hence the wide `except` clauses.
def _solve(specs: Sequence[str]) -> list[rattler.RepoDataRecord]:
    gateway = rattler.Gateway(cache_dir=cache_dir() / "conda-index")
    machine = rattler.VirtualPackage.detect()
    try:
        return asyncio.run(rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine))
    except Exception as error:
        raise SandboxError(f"Could not find {', '.join(specs)} on conda-forge: {error}") from error


def _install(records: list[rattler.RepoDataRecord], prefix: Path) -> None:
    try:
        asyncio.run(rattler.install(records, prefix, cache_dir=cache_dir() / "conda-packages", show_progress=False))
    except Exception as error:
        raise SandboxError(f"Could not install conda-forge packages into {prefix}: {error}") from error
