"""Any MySQL tables as a mirror's source, with the addresses and logins that its plan names.

The binary log is made by comparing each table with how it last looked. So it holds TRUNCATE and unlogged writes too,
and lacks a change that was undone between two looks. A backfill or a repair under writes needs the real cluster for
that reason, as does any claim about types.
"""

import itertools
import threading
from collections import defaultdict
from urllib.parse import unquote, urlsplit

import pymysql

from tests.fake_flink.mirror_job import Change, Source, binlog_position
from tests.fake_flink.writing import quoted

_PLACES = itertools.count(1)


class Log:
    """One table's."""

    def __init__(self):
        self._changes, self._rows, self._checksum = [], [], None

    def read(self, connection, table):
        """The table's rows, and all changes up to them."""
        if (checksum := _rows(connection, f"CHECKSUM TABLE {table.relation}")[0]["Checksum"]) != self._checksum:
            rows = [] if checksum is None else _rows(connection, f"SELECT * FROM {table.relation}")
            change = Change(table.name, _only_in(self._rows, rows), _only_in(rows, self._rows))
            self._changes.append((next(_PLACES), change))
            self._rows, self._checksum = rows, checksum
        return self._rows, self._changes


class Logs:
    """A database's tables are looked at by one job at a time, so that no change gets a place that a job has passed."""

    def __init__(self):
        self._logs, self._locks = defaultdict(Log), defaultdict(threading.Lock)

    def read(self, connection, tables):
        """Each table's rows, all changes up to them, and a place that lies between those and any later one."""
        database = connection.port, connection.db
        with self._locks[database]:
            looks = {table.name: self._logs[database, table.name].read(connection, table) for table in tables}
            changes = [change for _, changes in looks.values() for change in changes]
            return {name: rows for name, (rows, _) in looks.items()}, changes, next(_PLACES)


class Tables(Source):
    """For one job, through all its restarts."""

    def __init__(self, logs):
        self.connection = None
        self._logs, self._start, self._rows = logs, None, {}

    def place_of_start(self, plan):
        """The job's first look stands for the submission."""
        self._start = self._start or self._logs.read(self.connection, plan.tables)[2]
        return self._start

    def follow(self, plan, place):
        position = binlog_position(self.connection)
        self._rows, changes, reached = self._logs.read(self.connection, plan.tables)
        return [(at, change) for at, change in changes if at > place], reached, position

    def rows(self, table):
        # As the copier would, this fails if the table or a column is gone.
        self.select(table, "FALSE")
        return self._rows[table.name]

    def select(self, table, condition):
        columns = ", ".join(quoted(column.name) for column in table.columns)
        return _rows(self.connection, f"SELECT {columns} FROM {table.relation} WHERE {condition or 'TRUE'}")


def connect(endpoint):
    """Values are read as the server spells them."""
    url = urlsplit(endpoint.url.removeprefix("jdbc:"))
    connection = pymysql.connect(
        host=url.hostname,
        port=url.port,
        database=unquote(url.path[1:]),
        user=endpoint.user,
        password=endpoint.password.encode(),
        ssl_disabled=True,
        autocommit=True,
    )
    connection.decoders = {}
    for statement in endpoint.session:
        connection.query(statement)
    return connection


def _only_in(these, others):
    """By the columns that both have, since MySQL logs no row for an ALTER."""
    if not (these and others):
        return these
    shared = [column for column in these[0] if column in others[0]]
    known = {tuple(map(row.get, shared)) for row in others}
    return [row for row in these if tuple(map(row.get, shared)) not in known]


def _rows(connection, sql):
    with connection.cursor(pymysql.cursors.DictCursor) as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())
