"""Where running servers are, and the state file that tells other processes."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from sandbox.k8s.address import KubernetesAddress
from sandbox.s3 import S3Address

Engine = Literal["mysql", "postgres", "kafka", "opensearch", "elasticsearch"]


@dataclass(frozen=True)
class DatabaseAddress:
    """A database server, and a user who may do anything on it."""

    engine: Engine
    host: str
    port: int
    user: str
    password: str
    log_dir: Path
    sasl_ssl_port: int | None = field(default=None, kw_only=True)
    """Kafka's second listener. MySQL and PostgreSQL offer TLS on `port`."""

    def airflow_json_for(self, database: str) -> str:
        """The value of an AIRFLOW_CONN_* variable for one of the server's databases."""
        return json.dumps(
            {
                "conn_type": self.engine,
                "host": self.host,
                "port": self.port,
                "login": self.user,
                "password": self.password,
                "schema": database,
            }
        )


@dataclass(frozen=True)
class ClusterAddress:
    """A Flink cluster and its SQL Gateway."""

    rest_url: str
    gateway_url: str
    log_dir: Path

    @property
    def airflow_json(self) -> str:
        """The value of an AIRFLOW_CONN_* variable."""
        rest = urlsplit(self.rest_url)
        extra = {"gateway_url": self.gateway_url}
        return json.dumps({"conn_type": "flinkcdc", "host": rest.hostname, "port": rest.port, "extra": extra})


@dataclass(frozen=True)
class YarnAddress:
    url: str
    log_dir: Path

    def airflow_json(self, state_dir: str, **extra: object) -> str:
        settings = {
            "mode": "yarn",
            "flink_home": str(self.log_dir / "flink"),
            "hadoop_conf_dir": str(self.log_dir / "conf"),
            "hadoop_classpath": str(self.log_dir / "hadoop/*"),
            "state_dir": state_dir,
        }
        return json.dumps({"conn_type": "flinkcdc", "host": self.url, "extra": settings | extra})


@dataclass(frozen=True)
class StackAddresses:
    """The contents of a state file."""

    mysql: DatabaseAddress
    flink: ClusterAddress
    postgres: DatabaseAddress | None = None
    kafka: DatabaseAddress | None = None
    opensearch: DatabaseAddress | None = None
    elasticsearch: DatabaseAddress | None = None
    kubernetes: KubernetesAddress | None = None
    yarn: YarnAddress | None = None
    s3: S3Address | None = None

    def write(self, path: Path) -> None:
        """Readers see the whole file or none. It holds passwords, so only its owner may read it."""
        draft = path.with_name(f"{path.name}.tmp")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self), default=str, indent=2) + "\n")
        draft.replace(path)

    @classmethod
    def read(cls, path: Path) -> Self:
        state = json.loads(path.read_text())
        for address in filter(None, state.values()):
            address["log_dir"] = Path(address["log_dir"])
        kinds = {"flink": ClusterAddress, "kubernetes": KubernetesAddress, "yarn": YarnAddress, "s3": S3Address}
        return cls(**{name: kinds.get(name, DatabaseAddress)(**address) for name, address in state.items() if address})
