"""A JDK, and jars from Maven. Tools that are on the machine are preferred to downloads."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from sandbox import conda
from sandbox.cache import cached
from sandbox.process import Command, run

JAVA_VERSION = "17"
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


@cache
def java_home() -> Path:
    """The JDK of $JAVA_HOME or of the PATH if it is the right version, else conda-forge's."""
    configured = os.environ.get("JAVA_HOME")
    for java in (f"{configured}/bin/java" if configured else None, shutil.which("java")):
        if java and (home := _home_if_suitable(java)):
            return home
    return conda.environment(f"openjdk-{JAVA_VERSION}", f"openjdk={JAVA_VERSION}") / "lib" / "jvm"


def jar(coordinates: str) -> Path:
    """The jar `group:artifact:version`. Maven fetches it, so the user's mirror settings apply."""
    _, artifact, version = coordinates.split(":")

    def fetch(folder: Path) -> None:
        args = [_maven(), "--batch-mode", _COPY_GOAL, f"-Dartifact={coordinates}", f"-DoutputDirectory={folder}"]
        run(Command(args, env={**os.environ, "JAVA_HOME": str(java_home())}), folder / "install.log")

    return cached(f"{artifact}-{version}", fetch) / f"{artifact}-{version}.jar"


def _maven() -> str:
    return shutil.which("mvn") or str(conda.environment("maven-3", "maven=3", f"openjdk={JAVA_VERSION}") / "bin/mvn")


def _home_if_suitable(java: str) -> Path | None:
    try:
        output = subprocess.run(
            [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True, timeout=60, check=True
        ).stderr
    except (OSError, subprocess.SubprocessError):
        return None
    properties = dict(re.findall(r"^\s*(\S+) = (.*)$", output, re.MULTILINE))
    return Path(properties["java.home"]) if properties.get("java.specification.version") == JAVA_VERSION else None
