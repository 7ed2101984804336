"""Programs that only Debian packages, unpacked into the cache. Nothing is installed on the machine."""

from __future__ import annotations

import shutil
from pathlib import Path

from sandbox.cache import cached
from sandbox.errors import SandboxError
from sandbox.process import Command, run


def unpacked(name: str, *packages: str) -> Path:
    """The root under which they lie, with the libraries that they need and the machine lacks."""

    def install(folder: Path) -> None:
        if not shutil.which("apt-get"):
            raise SandboxError(f"{name} comes from Debian's packages, and this machine has no apt-get.")
        log, downloads = folder / "install.log", folder / "downloads"
        for place in (downloads / "partial", folder / "lists/partial"):
            place.mkdir(parents=True)
        own = [
            f"-oDir::State::Lists={folder / 'lists'}",
            f"-oDir::Cache={folder}",
            f"-oDir::Cache::Archives={downloads}",
        ]
        apt = ["apt-get", "-qq", "-oDebug::NoLocking=1", *own]
        run(Command([*apt, "update"]), log)
        run(Command([*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages]), log)
        for package in downloads.glob("*.deb"):
            run(Command(["dpkg", "--extract", package, folder / "root"]), log)
        for place in (downloads, folder / "lists"):
            shutil.rmtree(place)

    return cached(name, install) / "root"


def library_path(root: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": ":".join(map(str, [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu")]))}
