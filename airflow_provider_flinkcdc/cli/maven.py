"""Downloads jars from a Maven repository."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Rejected, Unreachable

CENTRAL = "https://repo.maven.apache.org/maven2"

# Only the last is there for every jar.
_ALGORITHMS = ("sha512", "sha256", "sha1")
_PATIENCE = 60
_CHUNK = 1 << 16


@cache
def fetch(coordinates: str, repository: str, folder: Path, tell: Callable[[str], None]) -> Path:
    """The jar appears whole and verified, or not at all. Pipelines that share it fetch it once."""
    group, artifact, version = coordinates.split(":")
    file = folder / f"{artifact}-{version}.jar"
    url = f"{repository}/{group.replace('.', '/')}/{artifact}/{version}/{file.name}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        algorithm, expected = _checksum(url)
        if file.exists():
            if _digest(file, algorithm) != expected:
                raise Refused(f"{file} is not the repository's jar, and was left as it is. Remove it, and fetch again.")
            tell(f"{file} is there already.")
            return file
        tell(f"Fetching {file}...")
        # Flink loads jars from subfolders of lib/ too, so the unfinished one is not named like a jar.
        with TemporaryDirectory(prefix=".flinkcdc-", dir=folder) as scratch:
            part = Path(scratch, "part")
            with _get(url) as response, part.open("wb") as stream:
                response.raise_for_status()
                stream.writelines(response.iter_content(_CHUNK))
            if _digest(part, algorithm) != expected:
                raise Rejected(f"{_shown(url)} does not match its {algorithm} checksum, and was not kept.")
            part.replace(file)
    except requests.HTTPError as error:
        raise Rejected(f"{_shown(url)} cannot be fetched: HTTP {error.response.status_code}.") from None
    except requests.RequestException as error:
        advice = "Try again, or name a mirror with --repository."
        raise Unreachable(f"{_shown(url)} cannot be fetched: {type(error).__name__}. {advice}") from None
    except OSError as error:
        raise DeclarationError(f"{file}: cannot be written: {error.strerror}.") from None
    return file


def _checksum(url: str) -> tuple[str, str]:
    for algorithm in _ALGORITHMS:
        with _get(f"{url}.{algorithm}") as response:
            # Some mirrors answer 403 or 400 for what they lack.
            if algorithm != _ALGORITHMS[-1] and not response.ok:
                continue
            if response.status_code == requests.codes.not_found:
                break
            response.raise_for_status()
            digits = 2 * hashlib.new(algorithm).digest_size
            if found := re.search(rb"\b[0-9a-fA-F]{%d}\b" % digits, next(response.iter_content(_CHUNK), b"")):
                return algorithm, found[0].decode().lower()
    raise Rejected(f"{_shown(url)} is not in the repository, or has no checksum there.")


def _get(url: str) -> requests.Response:
    return requests.get(url, stream=True, timeout=_PATIENCE)


def _digest(file: Path, algorithm: str) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def _shown(url: str) -> str:
    """Without a login."""
    return re.sub(r"//.*@", "//", url)
