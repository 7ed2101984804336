"""The download cache, which lives outside the checkout."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from sandbox.progress import step


def cache_dir() -> Path:
    base = os.environ.get("FLINKCDC_CACHE") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(base).expanduser().absolute() / "airflow-provider-flinkcdc"


def cached(name: str, install: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, filled by `install` unless an earlier call ran to its end."""
    folder = cache_dir() / name
    # A marker and not a rename, because conda packages have their final path written into them.
    complete = folder / ".complete"
    if complete.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with step(f"Installing {name}"), (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            install(folder)
            complete.touch()
    return folder
