"""What a mirror's jobs do to the rows of any MySQL tables, with the addresses and logins that their SQL names.

The binary log is made by comparing each table with how it last looked. So it holds TRUNCATE and unlogged writes too,
and lacks a change that was undone between two looks. A backfill or a repair under writes needs the real cluster for
that reason, as does any claim about types.
"""

import re
import threading
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

import pymysql

from tests.fake_flink.definition import Table

_NAME = r"`((?:[^`]|``)+)`"
_TEXT = r"'((?:[^']|'')*)'"


@dataclass(frozen=True)
class Route:
    """From one table, or one reader of a batch job, to a sink."""

    origin: str
    sink: Table
    expressions: tuple[str, ...]
    only_pipeline: str | None
    """Set for the markers, which travel only through the log."""

    def written(self, row):
        return {column: _evaluate(sql, row) for column, sql in zip(self.sink.columns, self.expressions, strict=True)}

    def key(self, row):
        return tuple(map(self.written(row).get, self.sink.key))


class Log:
    """One table's changes, each as the rows that went and those that came."""

    def __init__(self):
        self.changes, self.rows = [], []
        self._checksum = None
        self._lock = threading.Lock()

    def read(self, source, table):
        """The table's rows, and all changes up to them."""
        with self._lock:
            if (checksum := _rows(source, f"CHECKSUM TABLE {_quoted(table)}")[0]["Checksum"]) != self._checksum:
                rows = [] if checksum is None else _rows(source, f"SELECT * FROM {_quoted(table)}")
                self.changes.append((_only_in(self.rows, rows), _only_in(rows, self.rows)))
                self.rows, self._checksum = rows, checksum
            return self.rows, list(self.changes)


class Logs:
    def __init__(self):
        self._logs = defaultdict(Log)

    def read(self, source, table):
        return self._logs[source.port, source.db, table].read(source, table)


class Stream:
    def __init__(self, definition, logs):
        # Markers are read first, so that one arrives no sooner than what was committed before it.
        self._routes = sorted(_routes(definition), key=lambda route: not route.only_pipeline)
        self._logs, self._options = logs, definition.reader.options
        self._source = self._target = None

    def run(self, positions):
        """Takes and gives the job's state: for each table past its snapshot, how many changes have been read."""
        self._source = self._source or _connect_cdc(self._options)
        self._target = self._target or _connect_jdbc(self._routes[0].sink.options)
        positions, reached, writes = positions or {}, {}, []
        for route in self._routes:
            rows, changes = self._logs.read(self._source, route.origin)
            reached[route.origin] = len(changes)
            if route.origin in positions:
                writes += [sql for change in changes[positions[route.origin] :] for sql in _writes(route, *change)]
            elif not route.only_pipeline:
                writes += _writes(route, [], rows)
        _commit(self._target, writes)
        return reached

    def close(self):
        for connection in filter(None, (self._source, self._target)):
            connection.close()
        self._source = self._target = None


def copy_batch(definition):
    readers = {reader.name: reader for insert in definition.inserts for reader in insert.readers}
    for route in _routes(definition):
        options = readers[route.origin].options
        with closing(_connect_jdbc(options)) as source, closing(_connect_jdbc(route.sink.options)) as target:
            columns = ", ".join(map(_quoted, readers[route.origin].columns))
            _commit(target, _writes(route, [], _rows(source, f"SELECT {columns} FROM `{options['table-name']}`")))


def _routes(definition):
    for insert in definition.inserts:
        for select in _split(insert.query, " UNION ALL "):
            selected, relation = _split(select.removeprefix("SELECT "), " FROM ")
            table, pipeline = (re.search(f"`{name}` = {_TEXT}", relation) for name in ("table ", "pipeline"))
            origin = table[1].replace("''", "'") if table else relation[1:-1].replace("``", "`")
            yield Route(origin, insert.sink, tuple(_split(selected, ", ")), pipeline and pipeline[1])


def _split(sql, separator):
    """Outside brackets and quotes."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(f"{_NAME}|{_TEXT}|[()]|{separator}", sql):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == separator and not depth:
            parts.append(sql[start : token.start()])
            start = token.end()
    return [*parts, sql[start:]]


def _evaluate(sql, row):
    """A column as MySQL spells it, a mask or a constant. Flink's conversions all come to the first."""
    if constant := re.fullmatch(rf"CAST\({_TEXT} AS STRING\)", sql):
        return constant[1].replace("''", "'")
    if re.search("sha2|hash|hmac", re.sub(rf"`changes`\.{_NAME}|{_TEXT}", "", sql), re.IGNORECASE):
        raise NotImplementedError(f"The fake cannot hash: {sql}")
    value = row.get(re.search(rf"(?:`changes`\.)?{_NAME}", sql)[1].replace("``", "`"))
    mask = re.fullmatch(r"CASE WHEN \(.*\) IS NOT NULL THEN (CAST\('.*) END", sql, re.DOTALL)
    return _evaluate(mask[1], row) if mask and value is not None else value


def _writes(route, gone, come):
    if route.only_pipeline:
        gone, come = ([row for row in rows if row["pipeline"] == route.only_pipeline] for rows in (gone, come))
    table, columns = f"`{route.sink.options['table-name']}`", [*map(_quoted, route.sink.columns)]
    if deleted := set(map(route.key, gone)) - set(map(route.key, come)):
        yield f"DELETE FROM {table} WHERE ({', '.join(map(_quoted, route.sink.key))}) IN ({_tuples(deleted)})"
    if come:
        values = _tuples(route.written(row).values() for row in come)
        updates = ", ".join(f"{column} = VALUES({column})" for column in columns)
        yield f"INSERT INTO {table} ({', '.join(columns)}) VALUES {values} ON DUPLICATE KEY UPDATE {updates}"


def _tuples(rows):
    def literal(value):
        return f"X'{value.hex()}'" if isinstance(value, bytes) else pymysql.converters.escape_item(value, "utf8mb4")

    return ", ".join(f"({', '.join(map(literal, row))})" for row in rows)


def _only_in(these, others):
    """By the columns that both have, since MySQL logs no row for an ALTER."""
    if not (these and others):
        return these
    shared = [column for column in these[0] if column in others[0]]
    known = {tuple(map(row.get, shared)) for row in others}
    return [row for row in these if tuple(map(row.get, shared)) not in known]


def _connect_cdc(options):
    database = re.sub(r"\\x\{(\w+)}", lambda code: chr(int(code[1], 16)), options["database-name"])
    session = unquote(options["jdbc.properties.sessionVariables"])
    return _connect(options, options["hostname"], int(options["port"]), database.removeprefix("(?-i)"), session)


def _connect_jdbc(options):
    url = urlsplit(options["url"].removeprefix("jdbc:"))
    return _connect(options, url.hostname, url.port, unquote(url.path[1:]), parse_qs(url.query)["sessionVariables"][0])


def _connect(options, host, port, database, session):
    login = {"user": options["username"], "password": options["password"].encode(), "ssl_disabled": True}
    connection = pymysql.connect(
        host=host, port=port, database=database, **login, autocommit=True, init_command=f"SET {session}"
    )
    connection.decoders = {}
    return connection


def _rows(connection, sql):
    with connection.cursor(pymysql.cursors.DictCursor) as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def _commit(connection, statements):
    if statements := list(statements):
        for sql in ("BEGIN", *statements, "COMMIT"):
            connection.query(sql)


def _quoted(name):
    return f"`{name.replace('`', '``')}`"
