"""SQL Server and Oracle, as far as a script of answers can stand for them."""

import re
from contextlib import closing
from datetime import datetime
from functools import lru_cache

import sqlglot
from pymssql import _mssql
from sqlglot import exp

from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from sandbox.ports import HOST

# The catalogs' rows, as their makers document them: a name, a type, a size, a precision and a scale.
COLUMNS = {
    "mssql": """ID bigint 8 19 0, CODE nvarchar 40 0 0, FLAG bit 1 1 0, TINY tinyint 1 3 0, PRICE decimal 9 12 2,
        CASH money 8 19 4, SINGLE real 4 24 0, TWICE float 8 53 0, BORN date 3 10 0, CLOCK time 5 16 7,
        SEEN datetime 8 23 3, FINE datetime2 8 27 7, MADE datetime2 8 26 6, PADDED char 8 0 0, STORY varchar -1 0 0,
        TOKEN uniqueidentifier 16 0 0, DATA varbinary 30 0 0,
        A]B%s varchar 9 0 0""",
    "oracle": """ID NUMBER 22 18 0, CODE VARCHAR2 20 - -, PRICE NUMBER 22 12 2, WHOLE NUMBER 22 - 0, FREE NUMBER 22 - -,
        SINGLE BINARY_FLOAT 4 - -, TWICE BINARY_DOUBLE 8 - -, SEEN DATE 7 - -, FINE TIMESTAMP(9) 11 - 9,
        MADE TIMESTAMP(6) 11 - 6, PADDED CHAR 8 - -, STORY NVARCHAR2 2000 - -, DATA RAW 30 - -, a%s VARCHAR2 9 - -""",
}
ORACLE_RIGHTS = ("LOGMINING", "SELECT ANY TRANSACTION", "EXECUTE_CATALOG_ROLE", "SELECT_CATALOG_ROLE")


@lru_cache(32)
def parsed(sql, dialect):
    """A check sends the same long queries again for as long as rows differ."""
    return sqlglot.parse_one(sql, dialect=dialect)


def lsn(number):
    return number.to_bytes(10)


class Server:
    """Stands where the driver connects. It has one empty table, T, and parses whatever it is sent."""

    def __init__(self, engine):
        self.engine, self.key, self.is_prepared = engine, ["ID"], True
        self.address = DatabaseAddress(
            conn_id="source", engine=engine, host=HOST, user="app", password="hunter2", database="shop"
        )
        self.dialect = {"mssql": "tsql", "oracle": "oracle"}[engine]
        self.sent, self.queries, self._rows = [], [], iter(())
        self.answers, self.capture_start = {}, lsn(5)
        self.rowcount = 0

    def execute(self, sql, *params):
        if self.engine == "mssql":
            sql = _mssql.substitute_params(sql, *params).decode()
        elif params and params[0]:
            sql = re.sub(r":(\d)", lambda mark: f"'{params[0][int(mark[1]) - 1]}'", sql)
        self.sent.append(sql)
        if not sql.startswith(("ALTER SESSION", "EXEC sys.", "SET ", "DECLARE")):
            statement = parsed(sql, self.dialect)
            assert not isinstance(statement, exp.Command), sql
            self.queries.append(statement)
        self._rows = iter(self._answer(sql))

    def _answer(self, sql):
        columns = [
            [None if word == "-" else int(word) if word.lstrip("-").isdigit() else word for word in column.split()]
            for column in COLUMNS[self.engine].split(",")
        ]
        listed, ready = ", ".join(f"[{column[0].replace(']', ']]')}]" for column in columns), self.is_prepared
        ours, collation = "'T'" in sql or "'[dbo].[T]'" in sql, "SQL_Latin1_General_CP1_CI_AS"
        answers = {
            "FROM sys.columns": [(*column, column[0] not in self.key, collation, 0, 0) for column in columns] * ours,
            "FROM all_tab_cols": [(*column, "NY"[column[0] not in self.key], "NO", None) for column in columns] * ours,
            "FROM sys.indexes": [(1, True, name) for name in self.key],
            "FROM all_constraints": [("PK", "P", name) for name in self.key],
            "SELECT name FROM sys.tables": [("T",)],
            "SELECT table_name FROM all_tables": [("T",)],
            "is_cdc_enabled": [("shop", 16, ready, ready, ready)],
            "dm_server_services": [(4 if ready else 1,)],
            "sp_cdc_help": [("dbo", "T", "dbo_T", 1, 2, self.capture_start, *[None] * 6, datetime.min, None, listed)],
            "SELECT sys.fn_cdc_get_max_lsn()": [(lsn(9),)],
            "GETDATE()": [("2026-01-01T00:00:00",)],
            "'CON_ID'": [("APP", "0")],
            "session_privs": [(right,) for right in ORACLE_RIGHTS] * ready,
            "all_log_groups": [("T",)] * ready,
            "current_scn": [("100",)],
            "v$transaction": [(None,)],
            "v$database": [("ARCHIVELOG", "YES", "NO", 1) if ready else ("NOARCHIVELOG", "NO", "NO", 1)],
            "family_guid": [("family", "shop")],
            "'DBID'": [("shop", "1", "shop")],
            "@@SERVERNAME": [("server", "shop", 1)],
            "sys.partitions": [(0,)],
            "SELECT MIN(": [(None, None)],
        }
        return next((rows for sign, rows in (answers | self.answers).items() if sign in sql), [])

    def fetchall(self):
        return list(self._rows)

    def fetchone(self):
        return next(self._rows, None)

    def cursor(self):
        return closing(self)

    def close(self):
        pass
