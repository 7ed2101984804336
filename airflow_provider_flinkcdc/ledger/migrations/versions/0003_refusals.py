"""Attempts that opened no operation. The ledger's user may create tables, but not alter them."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import LONGTEXT

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "flinkcdc_refusals",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("pipeline", sa.String(100), nullable=False),
        sa.Column("body", sa.Text().with_variant(LONGTEXT(), "mysql"), nullable=False),
        sa.Column("refused_at", sa.Double, nullable=False),
        sa.UniqueConstraint("pipeline", "id"),
        if_not_exists=True,
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
    )
