"""The ledger's tables as the newest migration leaves them. Times are seconds since the epoch, by the ledger's clock."""

from __future__ import annotations

from sqlalchemy import BigInteger, Column, Double, Integer, MetaData, String, Table, Text

metadata = MetaData()

pipelines = Table(
    "flinkcdc_pipelines",
    metadata,
    Column("name", String(100), primary_key=True),
    Column("state", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("first_server_id", BigInteger, nullable=False, unique=True),
    Column("loaded", Integer, nullable=False),
    Column("operation_id", Integer),
    Column("lease_token", String(32)),
    Column("lease_until", Double, nullable=False),
)

revisions = Table(
    "flinkcdc_revisions",
    metadata,
    Column("pipeline", String(100), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

operations = Table(
    "flinkcdc_operations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", String(100), nullable=False),
    Column("body", Text, nullable=False),
    Column("abort_reason", Text),
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("touched_at", Double, nullable=False),
)

refusals = Table(
    "flinkcdc_refusals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", String(100), nullable=False),
    Column("body", Text, nullable=False),
    Column("refused_at", Double, nullable=False),
)

restore_points = Table(
    "flinkcdc_restore_points",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", String(100), nullable=False),
    Column("body", Text, nullable=False),
)

checks = Table(
    "flinkcdc_checks",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", String(100), nullable=False),
    Column("checked_at", Double, nullable=False),
    Column("verdict", String(16), nullable=False),
    Column("differences", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)

readings = Table(
    "flinkcdc_readings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", String(100), nullable=False),
    Column("taken_at", Double, nullable=False),
    Column("lag_seconds", Double),
    Column("body", Text, nullable=False),
)

alerts = Table(
    "flinkcdc_alerts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", String(100), nullable=False),
    Column("kind", String(32), nullable=False),
    Column("message", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("cleared_at", Double),
    Column("body", Text, nullable=False),
)

suspects = Table(
    "flinkcdc_suspects",
    metadata,
    Column("pipeline", String(100), primary_key=True),
    Column("table_name", String(255), primary_key=True),
    Column("body", Text, nullable=False),
)
