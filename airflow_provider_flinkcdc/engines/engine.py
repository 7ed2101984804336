"""All that is known of one system. Each folder beside this file has one, and `registry` lists them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from airflow_provider_flinkcdc.engines.connectors import refuse_overrides
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, EngineName
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.tls import TlsMode

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.engines.jars import Jar
    from airflow_provider_flinkcdc.model.schema import Column

Options = dict[str, str]
TlsRange = tuple[TlsMode, TlsMode]
"""The least and the most that one value of an extra allows."""


class Malformed(Exception):
    """What is wrong with a connection. It names fields, and never quotes a value, which may be a secret."""


@dataclass(frozen=True)
class Connector:
    """A connector or a catalog of Flink SQL, for which a script may name a connection."""

    name: str
    options: Callable[[DatabaseAddress], Options]
    jars: tuple[Jar, ...]
    named_by: Literal["connector", "type"] = "connector"
    """The option that names it. A catalog has `type`."""


class Engine:
    """Imports no driver. Its parts do, so each is named as `module:Class` in its folder, and loaded on first use."""

    name: ClassVar[EngineName]
    database: ClassVar[str | None] = None
    """A `Database`, if it answers SQL."""
    source: ClassVar[str | None] = None
    """A `Source`, if a mirror can read it."""
    target: ClassVar[str | None] = None
    """A `Target`, if a mirror can write it."""
    ledger: ClassVar[str | None] = None
    """A `LedgerDatabase`, if it can hold the ledger."""
    optional_driver: ClassVar[str | None] = None
    """The module that the package's extra of the same name installs."""

    other_conn_types: ClassVar[tuple[str, ...]] = ()
    default_port: ClassVar[int] = 0
    """0 if it has no server."""
    tls_modes: ClassVar[tuple[TlsMode, ...]] = ()
    """What both Python's driver and the job's can do."""
    tls_extras: ClassVar[Mapping[str, Mapping[str, TlsRange]]] = {}
    """Extras that only its drivers have, with what each of their values asks for."""
    login_extras: ClassVar[tuple[str, ...]] = ()
    passes_extras_on: ClassVar[bool] = False
    """Every extra reaches it, so none is refused as unknown."""
    encrypts_unasked: ClassVar[bool] = False
    verifies_unasked: ClassVar[bool] = True
    """An extra that asks for TLS also has the certificate verified."""

    connectors: ClassVar[tuple[Connector, ...]] = ()
    url_schemes: ClassVar[tuple[str, ...]] = ()
    """What follows `jdbc:` in a URL that leads to it. The first is its own driver's."""

    sqlglot_dialect: ClassVar[str] = "sqlite"
    """In which a `where` is read. One that answers no SQL is compared through a copy in SQLite."""
    time_format: ClassVar[str] = "%Y-%m-%d %H:%M:%S.%f"
    """Of a literal that each of its types for a moment can be compared with."""
    folds_names: ClassVar[bool] = False
    """A name without quotes stands for its lower case."""
    holds_zero_dates: ClassVar[bool] = True
    times_are_durations: ClassVar[bool] = False
    """A time may be negative, or longer than a day."""

    def address(self, given: DatabaseAddress, extra: Mapping[str, Any]) -> DatabaseAddress:
        """What a connection's fields mean here. Raises `Malformed`."""
        if not given.host or "@" in given.host or "://" in given.host or not given.host.isprintable():
            raise Malformed("its host must be the server's name or IP address alone")
        if self.database and not given.database:
            raise Malformed("it names no database; put that in its `schema` field")
        return given

    def default_schema(self, user: str) -> str | None:
        """None if it has no schemas."""
        return None

    def schema(self, address: DatabaseAddress) -> str:
        """The one that holds a mirror's tables."""
        return address.options.get("schema") or self.default_schema(address.user) or ""

    def location(self, address: DatabaseAddress) -> Location:
        """For lineage: by the address at which Airflow reaches it, as other operators name it, and not by Flink's."""
        host = f"[{address.host}]" if ":" in address.host and "[" not in address.host else address.host
        schema = () if self.default_schema(address.user) is None else (self.schema(address),)
        return Location(self.name, f"{host}:{address.port}", (address.database, *schema) if self.database else ())

    def table_location(self, address: DatabaseAddress, table: str) -> Location:
        place = self.location(address)
        # The connection's `schema` is the prefix of topics and indexes.
        return place.holding(f"{address.database}.{table}" if address.database and not place.parts else table)

    def jdbc_tls(self, address: DatabaseAddress) -> Options:
        """A driver that takes certificates as text is handed them. The others verify by the JVM's trust store."""
        return {}

    def script_options(self, connector: Connector, address: DatabaseAddress, own: Options, by_our_jar: bool) -> Options:
        """What the connection adds to a script's table, which has its `own` options already."""
        supplied = connector.options(address)
        refuse_overrides(address, supplied, own, self.jdbc_tls(address))
        return supplied

    def may_be_a_zero_date(self, column: Column) -> bool:
        """One with a zero year, month or day."""
        return False
