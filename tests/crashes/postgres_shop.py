"""The shop with a PostgreSQL source, on a server that nothing else writes to."""

from contextlib import contextmanager
from dataclasses import replace

from psycopg import sql as composed

from sandbox.postgres import Postgres
from tests.crashes.shop import TABLES, Shop
from tests.fake_flink.postgres_tasks import PostgresTasks
from tests.support.stack import ScratchDatabase


@contextmanager
def quiet_postgres(directory):
    """Yields a database."""
    with Postgres(directory) as server:
        database = ScratchDatabase(**vars(server.address), name="postgres")
        # Its statistics would change how a backfill is sliced, from one run of an operation to the next.
        database.run("ALTER SYSTEM SET autovacuum = off")
        # A login's usual work would take longer than all of a case's statements.
        password = f"SET scram_iterations = 1; ALTER ROLE CURRENT_USER PASSWORD '{database.password}'"
        database.run(f"SELECT pg_reload_conf(); {password}")
        yield database


class PostgresSide:
    def __init__(self, database):
        self.connection = database.connect()
        self.schema = {}
        """For each table, the statement that made it."""

    def run(self, *statements):
        self.connection.execute(";".join(statements))

    def rows(self, sql):
        return tuple(self.connection.execute(sql))

    def read_schema(self, made_by=None):
        tables = self.rows("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
        self.schema = {name: self.schema.get(name, made_by) for (name,) in tables}

    def save(self):
        return {name: (ddl, self.rows(f"SELECT * FROM {name}")) for name, ddl in self.schema.items()}

    def restore(self, saved):
        statements = [f"DROP TABLE {name}" for name in self.schema if name not in saved]
        for name, (ddl, rows) in saved.items():
            statements.append(f"TRUNCATE {name}" if name in self.schema else ddl)
            if rows:
                values = ", ".join(f"({', '.join(map(composed.quote, row))})" for row in rows)
                statements.append(f"INSERT INTO {name} VALUES {values}")
        self.run(*statements)
        self.schema = {name: ddl for name, (ddl, _) in saved.items()}


class PostgresShop(Shop):
    source_side, tasks_class = PostgresSide, PostgresTasks

    def __init__(self, source, target):
        super().__init__(source, target)
        self.source.run(*(f"ALTER TABLE {table} REPLICA IDENTITY FULL" for table in TABLES))

    def notice_in_postgres(self, sql):
        if "_replication_slot(" in sql:
            self.tasks.read_slot()
        elif sql.startswith(("CREATE", "ALTER", "DROP")):
            self.source.read_schema(made_by=sql)
            self.tasks.read_publications()

    def drop_slot(self):
        self.tasks.slot = None

    def drain_slot(self):
        self.tasks.slot = replace(self.tasks.slot, confirmed=len(self.tasks.log))

    def held(self):
        self.tasks.show_slot()
        query = "SELECT slot_name::text FROM pg_replication_slots UNION ALL SELECT pubname::text FROM pg_publication"
        return self.source.rows(query)

    def log_mark(self):
        self.tasks.show_slot()
        positions = self.source.rows("SELECT (confirmed_flush_lsn - '0/0')::text FROM pg_replication_slots")
        return positions[0][0] if positions else None

    def save(self):
        return super().save(), self.has_colour, self.tasks.slot, self.tasks.publications

    def restore(self, saved):
        shop, has_colour, self.tasks.slot, publications = saved
        # The table is altered, since the provider would notice if it were made anew.
        if has_colour and not self.has_colour:
            self.add_colour()
        elif self.has_colour and not has_colour:
            self.source.run("ALTER TABLE items DROP COLUMN colour")
        super().restore(shop)
        if publications != self.tasks.publications:
            self.source.run(
                *(f"DROP PUBLICATION {name}" for name in self.tasks.publications),
                *(f"CREATE PUBLICATION {name}" for name in publications),
                *(f"ALTER PUBLICATION {name} ADD TABLE {t}" for name, tables in publications.items() for t in tables),
            )
            self.tasks.publications = publications

    def close(self):
        self.tasks.let_go()
        super().close()

    def _upsert(self, table, key, label):
        return f"INSERT INTO {table} VALUES ({key}, '{label}') ON CONFLICT (id) DO UPDATE SET label = excluded.label"
