"""Foreign keys through which MySQL changes a table's rows without logging it."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.engines.sql.database import CascadingKey, Database
from airflow_provider_flinkcdc.model.errors import Rejected

_NAME = r'`(?:[^`]|``)+`|"(?:[^"]|"")+"|[^\s,()`"]+'
_FOREIGN_KEY = re.compile(
    rf"(?m)^\s*CONSTRAINT ({_NAME}) FOREIGN KEY \((.+?)\) REFERENCES (.+?) \(.+\)((?: ON \w+ [A-Z ]+?)+),?$"
)


def cascading_keys(database: Database, table: str) -> list[CascadingKey]:
    """Empty where the user may not see the table's definition."""
    try:
        # information_schema hides constraints from a user who may only read.
        definition = database.rows(f"SHOW CREATE TABLE {database.relation(table)}")[0][1]
    except Rejected:
        return []
    return [
        CascadingKey(name, parent, tuple(map(_unquoted, re.findall(_NAME, columns))), tuple(cascading))
        for name, columns, parent, rules in _FOREIGN_KEY.findall(definition)
        if (cascading := re.findall(r"ON \w+ (?:CASCADE|SET NULL)", rules))
    ]


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in '`"' else name
