"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import LONGTEXT

revision = "0001"
down_revision = None

_JSON = sa.Text().with_variant(LONGTEXT(), "mysql")


def _create(name: str, *parts: Any) -> None:
    # MySQL commits each statement by itself, so a migration that was killed must be able to run again.
    op.create_table(name, *parts, if_not_exists=True, mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin")


def _create_log(name: str, *columns: Any) -> None:
    _create(
        name,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("pipeline", sa.String(100), nullable=False),
        sa.Column("body", _JSON, nullable=False),
        *columns,
        sa.UniqueConstraint("pipeline", "id"),
    )


def upgrade() -> None:
    _create(
        "flinkcdc_pipelines",
        sa.Column("name", sa.String(100), primary_key=True),
        sa.Column("state", _JSON, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("first_server_id", sa.BigInteger, nullable=False, unique=True),
        sa.Column("loaded", sa.Integer, nullable=False),
        sa.Column("operation_id", sa.Integer),
        sa.Column("lease_token", sa.String(32)),
        sa.Column("lease_until", sa.Double, nullable=False),
    )
    _create(
        "flinkcdc_revisions",
        sa.Column("pipeline", sa.String(100), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("body", _JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    _create_log(
        "flinkcdc_operations",
        sa.Column("abort_reason", sa.Text),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Column("touched_at", sa.Double, nullable=False),
    )
    _create_log("flinkcdc_restore_points")
    _create_log(
        "flinkcdc_checks",
        sa.Column("checked_at", sa.Double, nullable=False),
        sa.Column("verdict", sa.String(16), nullable=False),
        sa.Column("differences", sa.BigInteger, nullable=False),
    )
    _create_log(
        "flinkcdc_readings", sa.Column("taken_at", sa.Double, nullable=False), sa.Column("lag_seconds", sa.Double)
    )
    _create_log(
        "flinkcdc_alerts",
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("message", _JSON, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("cleared_at", sa.Double),
    )
    _create(
        "flinkcdc_suspects",
        sa.Column("pipeline", sa.String(100), primary_key=True),
        sa.Column("table_name", sa.String(255), primary_key=True),
        sa.Column("body", _JSON, nullable=False),
    )
