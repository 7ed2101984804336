"""The reader of a mirror's streaming job: one CDC source, and one shared view that feeds every table.

Users' savepoints depend on this shape. Only the source has state, and Flink derives its operator id from its place in
the graph: first, and chained to exactly one operator. No list of tables or columns may change that.
"""

from __future__ import annotations

from airflow_provider_flinkcdc.flink.sql import create_table, identifier, literal
from airflow_provider_flinkcdc.jobs.feed import Feed, Part
from airflow_provider_flinkcdc.jobs.markers import marker_route
from airflow_provider_flinkcdc.jobs.mysql import jdbc, snapshot_pace
from airflow_provider_flinkcdc.jobs.mysql.types import cdc_type, from_cdc
from airflow_provider_flinkcdc.jobs.spelling import pattern
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable

# No MySQL column's name can end in a space.
_TABLE, _KIND, _KEY = "table ", "kind ", "key "

_READING = {
    "scan.startup.mode": "initial",
    "scan.newly-added-table.enabled": "true",
    # Replays the whole log since the snapshot began, which upserts absorb. Otherwise the connector picks the events
    # for each chunk by Java's order of keys, which is not MySQL's, and opens a binlog connection for each chunk.
    "scan.incremental.snapshot.backfill.skip": "true",
    # Moves an idle pipeline's offset along, ahead of the log's purging.
    "heartbeat.interval": "1s",
    "debezium.poll.interval.ms": "10",
    # Only the keepalive thread notices a connection that was closed or went silent.
    "debezium.connect.keep.alive": "true",
    "debezium.connect.keep.alive.interval.ms": "10000",
}
_SPELLING = {
    "server-time-zone": "UTC",
    "debezium.binary.handling.mode": "base64",
    "debezium.enable.time.adjuster": "false",
    "jdbc.properties.tinyInt1isBit": "false",
    # Tells a zero TIMESTAMP from NULL.
    "jdbc.properties.zeroDateTimeBehavior": "ROUND",
}
# Modes such as ANSI_QUOTES and PAD_CHAR_TO_FULL_LENGTH would change what the snapshot reads.
_READING_SESSION = f"{jdbc.UTC_SESSION},sql_mode='STRICT_TRANS_TABLES'"


def changes(mirror: Mirror, source: DatabaseAddress, first_server_id: int) -> tuple[Part, dict[str, Feed]]:
    """The reader takes the server ids from `first_server_id`, one for each unit of parallelism."""
    routes = [(table, "") for table in sorted(mirror.tables, key=lambda table: (table.name, table.target))]
    if mirror.heartbeat:
        # A marker that the snapshot read proves nothing, and only the log has updates. `op_ts` cannot tell the two
        # apart: with `backfill.skip`, the snapshot stamps its rows with the present time.
        from_the_log = f"{identifier(_KIND)} <> '+I'"
        routes.append((marker_route(mirror), f" AND `pipeline` = {literal(mirror.name)} AND {from_the_log}"))
    setup = (
        _source_table([table for table, _ in routes], source, first_server_id, mirror),
        # The sink would take the old half of an update for a delete. A changed key arrives as a delete and an insert.
        f"CREATE TEMPORARY VIEW `changes` AS SELECT * FROM `source` WHERE {identifier(_KIND)} <> '-U'",
    )
    feeds = {
        table.name: Feed(
            {column.name: from_cdc(column, f"`changes`.{identifier(column.name)}") for column in table.columns},
            f"`changes` WHERE {identifier(_TABLE)} = {literal(table.name)}{condition}",
        )
        for table, condition in routes
    }
    return Part(setup), feeds


def _source_table(tables: list[MirroredTable], source: DatabaseAddress, first_server_id: int, mirror: Mirror) -> str:
    columns = {column.name: cdc_type(column) for table in tables for column in table.columns} | {
        # Flink wants a key. The connector goes by each table's own, and nothing selects this one.
        _KEY: "STRING",
        _TABLE: "STRING METADATA FROM 'table_name' VIRTUAL",
        _KIND: "STRING METADATA FROM 'row_kind' VIRTUAL",
    }
    properties = jdbc.driver_properties(source, _READING_SESSION)
    options = {
        "connector": "mysql-cdc",
        "hostname": jdbc.host(source),
        "port": str(jdbc.port(source)),
        "username": source.user,
        "password": source.password,
        "database-name": pattern(source.database),
        "table-name": f"({'|'.join(dict.fromkeys(pattern(table.name) for table in tables))})",
        "server-id": f"{first_server_id}-{first_server_id + mirror.parallelism - 1}",
        "debezium.database.ssl.mode": jdbc.ssl_mode(source).lower(),
        **{f"jdbc.properties.{name}": value for name, value in properties.items()},
        **_READING,
        **snapshot_pace.source_options(mirror),
        **_SPELLING,
        **_column_options(source.database, tables),
    }
    return create_table("source", columns, options, [_KEY])


def _column_options(database: str, tables: list[MirroredTable]) -> dict[str, str]:
    copied = {(table.name, column.name) for table in tables for column in table.columns}
    # Left in, an excluded column would be converted as its namesake in another table is.
    excluded = ",".join(
        pattern(database, table.name, name)
        for table in tables
        for name in table.excluded
        if (table.name, name) not in copied
    )
    # Debezium turns an update into a delete and an insert only where what it takes for the key has changed.
    keys = ";".join(
        f"{pattern(database, table.name)}:{','.join(map(pattern, table.key))}"
        for table in tables
        if set(table.key) != set(table.source.primary_key)
    )
    options = {"debezium.column.exclude.list": excluded, "debezium.message.key.columns": keys}
    return {option: value for option, value in options.items() if value}
