"""Alembic's entry point. The caller holds the lock and supplies the connection."""

from alembic import context

from airflow_provider_flinkcdc.ledger.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
