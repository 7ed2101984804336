"""A JDK, and jars from Maven. Tools that are on the machine are preferred to downloads."""

import os
import re
import shutil
import subprocess
import zlib
from functools import cache
from pathlib import Path

from sandbox import conda
from sandbox.cache import cache_dir, cached
from sandbox.process import Command, run
from sandbox.truststore import write_truststore

JAVA_VERSION = "17"
_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
_POM = (
    "<project><modelVersion>4.0.0</modelVersion><groupId>sandbox</groupId><artifactId>jars</artifactId>"
    "<version>1</version><dependencies>{}</dependencies></project>"
)
_ALONE = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"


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
    folder = cached(f"{artifact}-{version}", lambda folder: _fetch(folder, "copy", f"-Dartifact={coordinates}"))
    return folder / f"{artifact}-{version}.jar"


def jars(name: str, *coordinates: str, transitive: bool = False) -> list[Path]:
    """Several in one go, with all that they need to run if `transitive`."""

    def dependency(coordinates: str) -> str:
        parts = zip(("groupId", "artifactId", "version"), coordinates.split(":"), strict=True)
        return f"<dependency>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in parts)}{exclusions}</dependency>"

    def fetch(folder: Path) -> None:
        (folder / "pom.xml").write_text(_POM.format("".join(map(dependency, coordinates))))
        _fetch(folder, "copy-dependencies", "-DincludeScope=runtime")

    exclusions = "" if transitive else _ALONE
    return sorted(cached(f"{name}-{zlib.crc32(' '.join(coordinates).encode()):08x}", fetch).glob("*.jar"))


def maven(scratch: Path, *arguments: str) -> Command:
    """To be run in `scratch`, where it may put a file."""
    # Maven's default is under the account's home, whatever $HOME says, and that may not be writable.
    repository = f"-Dmaven.repo.local={cache_dir() / 'maven-repository'}"
    env = {**os.environ, "JAVA_HOME": str(java_home())}
    # A downloaded JDK knows nothing of a private authority that the machine trusts, such as a mirror's.
    if java_home().is_relative_to(cache_dir()) and write_truststore(scratch / "trusted.p12"):
        # Relative to where Maven runs, because it splits this variable at spaces.
        env["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore=trusted.p12 {env.get('MAVEN_OPTS', '')}"
    return Command([_maven(), "--batch-mode", repository, *arguments], env)


def _fetch(folder: Path, goal: str, *options: str) -> None:
    run(maven(folder, f"{_PLUGIN}:{goal}", *options, f"-DoutputDirectory={folder}"), folder / "install.log")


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
    if properties.get("java.specification.version") != JAVA_VERSION:
        return None
    home = Path(properties["java.home"])
    return home if (home / "bin/javac").exists() else None
