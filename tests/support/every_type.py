"""A table `every` with a column of each type that can cross between engines, and values at their edges."""

from airflow_provider_flinkcdc.model.requests import Backfill

_MYSQL = {
    "tiny TINYINT(1)": "5",
    "huge BIGINT UNSIGNED": "18446744073709551615",
    "price DECIMAL(30, 10)": "12345678901234567890.0123456780",
    "wide DECIMAL(65, 30)": "-0.000000000000000000000000000001",
    "single FLOAT": "1.2345678",
    "twice DOUBLE": "0.36640625e-300",
    "flag BIT(1)": "1",
    "born YEAR": "1999",
    "day DATE": "'1969-12-31'",
    "span TIME(6)": "'12:34:56.000700'",
    "gap DATETIME(6)": "'2024-03-10 02:30:00.123450'",
    "whole DATETIME": "'2024-01-31 00:00:00'",
    "instant TIMESTAMP(6) NULL": "'2024-11-03 05:30:00.000001'",
    "code CHAR(8)": "'AB1'",
    "words VARCHAR(40) CHARSET utf8mb4": "'é ''😀'' '",
    "story TEXT": "REPEAT('long ', 500)",
    "mood ENUM('low', 'high')": "'high'",
    "facts JSON": """'{"b": [1, null], "a": "x"}'""",
    "data BLOB": "X'00FF80'",
    "`order` INT": "7",
}
_POSTGRES = {
    "yes boolean": "true",
    "small smallint": "-32768",
    "huge bigint": "9223372036854775807",
    "price numeric(30, 10)": "12345678901234567890.0123456780",
    "free numeric": "0.000001",
    "single real": "1.2345678",
    "twice double precision": "0.36640625e-300",
    "day date": "'1969-12-31'",
    "clock time": "'12:34:56.000700'",
    "minute time(0)": "'23:59:00'",
    "gap timestamp": "'2024-03-10 02:30:00.123450'",
    "whole timestamp(0)": "'1969-01-31 00:00:00'",
    "instant timestamptz": "'2024-11-03 05:30:00.000001+00'",
    "code char(8)": "'AB1'",
    "words varchar(40)": "'é ''😀'' '",
    "story text": "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)",
    "token uuid": "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
    "facts jsonb": """'{"b": [1, null], "a": "x"}'""",
    "data bytea": r"'\x00ff80'",
    '"order" int': "7",
}


def create_every(database):
    """Row 1 has the values, and row 2 NULLs. The key has a time, which every job must spell alike."""
    is_mysql = database.engine == "mysql"
    columns = (
        f"id INT, made {'DATETIME' if is_mysql else 'timestamp'}(3), {', '.join(_MYSQL if is_mysql else _POSTGRES)}"
    )
    database.run(f"CREATE TABLE every ({columns}, PRIMARY KEY (id, made))")
    add_rows(database, 1)


def add_rows(database, first):
    values = ", ".join((_MYSQL if database.engine == "mysql" else _POSTGRES).values())
    database.run(f"INSERT INTO every VALUES ({first}, '2024-01-01 10:00:00', {values})")
    database.run(f"INSERT INTO every (id, made) VALUES ({first + 1}, '2024-01-01 10:00:00.120')")


def assert_exact_by_copy_log_and_backfill(mirror, source):
    """`mirror` copies `every`, and nothing else."""
    create_every(source)
    mirror.deploy()
    mirror.wait()
    add_rows(source, 3)
    # This leaves PostgreSQL's large value out of the new row in the log.
    source.run("UPDATE every SET code = 'moved', id = 10 WHERE id = 3; UPDATE every SET code = 'new' WHERE id = 1")
    result = mirror.check(mirror.declare(), full=True, show_values=True)
    assert (result.verdict, result.tables[0].compared) == ("pass", 4), result
    mirror.run(Backfill())
    result = mirror.check(mirror.declare(), full=True, show_values=True)
    assert (result.verdict, result.tables[0].target_rows) == ("pass", 4), result
