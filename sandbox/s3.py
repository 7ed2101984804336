"""SeaweedFS, as an S3-compatible server with one bucket."""

from __future__ import annotations

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from sandbox import conda
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command
from sandbox.server import Server, local_session, probe

BUCKET = "state"


@dataclass(frozen=True)
class S3Address:
    url: str
    access_key: str
    secret_key: str
    filer_url: str
    log_dir: Path

    def names_in(self, folder: str) -> list[str]:
        """Asked behind S3's back."""
        entries = probe(f"{self.filer_url}/buckets/{BUCKET}/{folder}/?limit=10000").get("Entries") or ()
        return [entry["FullPath"].rpartition("/")[2] for entry in entries]


class S3(Server):
    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        parts = ("master", "volume", "filer", "s3")
        self._ports_by_flag = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        url, filer_url = (f"http://{HOST}:{self._ports_by_flag[f'{part}.port']}" for part in ("s3", "filer"))
        self.address = S3Address(url, "sandbox", secrets.token_hex(16), filer_url, self._directory)
        super().__init__("SeaweedFS", self._directory / "seaweedfs.log", *self._ports_by_flag.values())

    def prepare(self) -> Command:
        login = {"accessKey": self.address.access_key, "secretKey": self.address.secret_key}
        identity = {"name": "sandbox", "credentials": [login], "actions": ["Admin", "Read", "Write", "List"]}
        identities = self._directory / "identities.json"
        identities.touch(mode=0o600)
        identities.write_text(json.dumps({"identities": [identity]}))
        options = {
            "dir": self._directory,
            "ip": HOST,
            "s3": "true",
            "s3.config": identities,
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 30,
            "volume.preStopSeconds": 0,
            **self._ports_by_flag,
        }
        weed = conda.environment("seaweedfs-4", "seaweedfs=4") / "bin/weed"
        return Command([weed, "server", *(f"-{key}={value}" for key, value in options.items())], env={})

    def is_ready(self) -> bool:
        """Writing a first file makes the bucket."""
        with suppress(requests.RequestException), local_session() as session:
            written = session.put(f"{self.address.filer_url}/buckets/{BUCKET}/ready", data=b"yes", timeout=30)
            return written.ok and not is_free(self._ports_by_flag["s3.port"])
        return False
