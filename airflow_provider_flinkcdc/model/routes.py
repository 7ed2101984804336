"""Which table a pipeline copies to which, in terms that do not depend on how a server is addressed."""

from __future__ import annotations

from airflow_provider_flinkcdc.model.value import Value


class Route(Value):
    source: str | None
    """None for a custom job."""
    target: str
    target_name: str


def table_id(database_identity: str, table: str) -> str:
    """A topic's prefix may be a part of its name instead, and many servers ignore letter case."""
    return ".".join(filter(None, [*database_identity.removeprefix("file:").split("/"), table])).casefold()
