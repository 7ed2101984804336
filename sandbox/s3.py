"""MinIO, as an S3-compatible server with one bucket.

Not SeaweedFS, which answers for a folder as if it were a file, so that Flink cannot restore a savepoint from it.
"""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from sandbox import conda
from sandbox.ports import HOST, free_port
from sandbox.process import Command
from sandbox.server import Server, local_session

BUCKET = "state"


@dataclass(frozen=True)
class S3Address:
    url: str
    access_key: str
    secret_key: str
    log_dir: Path

    def keys_under(self, prefix: str) -> list[str]:
        """From the server's disk."""
        folder = self.log_dir / "data" / BUCKET / prefix
        return [file.parent.relative_to(folder).as_posix() for file in folder.rglob("xl.meta")]


class S3(Server):
    def __init__(self, directory: Path) -> None:
        self._port = free_port()
        self.address = S3Address(f"http://{HOST}:{self._port}", "sandbox", secrets.token_hex(16), directory.absolute())
        super().__init__("MinIO", self.address.log_dir / "minio.log", self._port)

    def prepare(self) -> Command:
        data = self.address.log_dir / "data"
        (data / BUCKET).mkdir(parents=True, exist_ok=True)
        variables = {
            "HOME": str(self.address.log_dir),
            "MINIO_ROOT_USER": self.address.access_key,
            "MINIO_ROOT_PASSWORD": self.address.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        minio = conda.environment("minio", "minio-server") / "bin/minio"
        return Command([minio, "server", "--quiet", f"--address={HOST}:{self._port}", data], variables)

    def is_ready(self) -> bool:
        with suppress(requests.RequestException), local_session() as session:
            return session.get(f"{self.address.url}/minio/health/cluster", timeout=5).ok
        return False
