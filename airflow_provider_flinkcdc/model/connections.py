"""What the core needs to know of a connection, free of Airflow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from airflow_provider_flinkcdc.model.cluster_settings import OwnClusterSettings
from airflow_provider_flinkcdc.model.tls import Tls

LEDGER_CONN_ID = "flinkcdc_ledger"

EngineName = str
"""A key of `engines.registry`."""


@dataclass(frozen=True, kw_only=True)
class DatabaseAddress:
    """For SQLite, which serves only as a ledger, `host` is the file's path."""

    conn_id: str
    engine: EngineName
    host: str
    port: int = 0
    user: str = ""
    password: str = field(default="", repr=False)
    database: str = ""
    flink_host: str | None = None
    flink_port: int | None = None
    tls: Tls = field(default_factory=Tls)
    options: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    """What only its own engine understands. It may hold secrets."""

    @property
    def host_for_flink(self) -> str:
        """As it stands in a URL."""
        name = self.flink_host or self.host
        return f"[{name}]" if ":" in name and not name.startswith("[") else name

    @property
    def port_for_flink(self) -> int:
        return self.flink_port or self.port

    def __str__(self) -> str:
        place = f"{self.host}:{self.port}" if self.port else self.host
        return f"connection {self.conn_id} ({place})"


@dataclass(frozen=True, kw_only=True)
class ClusterAddress:
    conn_id: str
    rest_url: str
    gateway_url: str | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    verify: bool | str = True
    client_cert: str | None = None
    ui_url: str | None = None
    flink_home: str | None = None
    """A Flink distribution on this machine, for the clients that run here."""
    flink_cdc_home: str | None = None
    pyflink_python: str | None = None
    settings: OwnClusterSettings | None = None
    """None for a session cluster."""
    log_in: Callable[[], tuple[Any, str | None]] | None = field(default=None, repr=False, compare=False)
    """For Kubernetes: gives the official client, and the namespace that its connection names."""

    @property
    def mode(self) -> str:
        return self.settings.mode if self.settings else "session"


class Connections(Protocol):
    """Looks connections up by id. Raises `DeclarationError` for one that is missing or malformed."""

    def database(self, conn_id: str) -> DatabaseAddress: ...

    def cluster(self, conn_id: str) -> ClusterAddress: ...

    def password(self, conn_id: str) -> str:
        """Of a connection of any type that only holds a secret. Never empty."""
