"""A JDK, and jars from Maven. Tools that are on the machine are preferred to downloads."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from sandbox import conda
from sandbox.cache import cache_dir, cached
from sandbox.process import Command, run
from sandbox.truststore import write_truststore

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
        # Maven's default is under the account's home, whatever $HOME says, and that may not be writable.
        repository = f"-Dmaven.repo.local={cache_dir() / 'maven-repository'}"
        goal = [_COPY_GOAL, f"-Dartifact={coordinates}", f"-DoutputDirectory={folder}"]
        env = {**os.environ, "JAVA_HOME": str(java_home())}
        # A downloaded JDK knows nothing of a private authority that the machine trusts, such as a mirror's.
        if java_home().is_relative_to(cache_dir()) and write_truststore(folder / "trusted.p12"):
            # Relative to where Maven runs, because it splits this variable at spaces.
            env["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore=trusted.p12 {env.get('MAVEN_OPTS', '')}"
        run(Command([_maven(), "--batch-mode", repository, *goal], env), folder / "install.log")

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
