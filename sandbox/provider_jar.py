"""Builds the provider's jar from `java/`. As a command, it runs Maven there with the arguments that it is given."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox.cache import cached
from sandbox.java import maven
from sandbox.process import run

PROJECT = Path(__file__).parents[1] / "java"


def provider_jar() -> Path:
    """Built once for each state of the sources, outside the checkout."""
    sources = [PROJECT / "pom.xml", *sorted(path for path in (PROJECT / "src/main").rglob("*") if path.is_file())]
    contents = [(str(path.relative_to(PROJECT)), path.read_bytes()) for path in sources]

    def build(folder: Path) -> None:
        shutil.copytree(PROJECT, folder, ignore=shutil.ignore_patterns("target"), dirs_exist_ok=True)
        run(maven(folder, "-Dmaven.test.skip", "package"), folder / "install.log")

    digest = hashlib.sha256(repr(contents).encode()).hexdigest()
    return cached(f"provider-jar-{digest[:16]}", build) / "target/flinkcdc.jar"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        command = maven(Path(scratch), "--no-transfer-progress", "--file", str(PROJECT), *sys.argv[1:])
        sys.exit(subprocess.call(command.args, env=command.env, cwd=scratch))
