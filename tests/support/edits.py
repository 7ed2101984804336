"""For tests that edit a running mirror."""

from airflow_provider_flinkcdc.model.requests import Deploy

WITNESS = 0
"""A key that `create_items` and `writing` never use."""


def reviewed_deploy(mirror, tables=("items",), **settings):
    """The plan, and the report of the deploy that expected it."""
    plan = mirror.plan(tables, **settings)
    return plan, mirror.run(Deploy(pipeline=mirror.declare(tables, **settings), expect=plan.hash))


def plant_witness(mirror, table):
    """Spoils a row in the target, which only a second copy of the table would fix."""
    mirror.source.run(f"INSERT INTO `{table}` (id, label) VALUES ({WITNESS}, 'copied')")
    mirror.wait()
    mirror.target.run(f"UPDATE `{table}` SET label = 'witness' WHERE id = {WITNESS}")


def witness_stands(mirror, table):
    return mirror.target.rows(f"SELECT label FROM `{table}` WHERE id = {WITNESS}") == [("witness",)]


def columns_of(database, table):
    return [row[0] for row in database.rows(f"SHOW COLUMNS FROM `{table}`")]


def assert_copied(mirror, *tables, into=None, but=()):
    """One job has caught up, and the target has the source's values, apart from the witness and the columns `but`."""
    mirror.wait()
    for table in tables:
        columns = ", ".join(f"`{name}`" for name in columns_of(mirror.source, table) if name not in but)
        query = f"SELECT {columns} FROM `{{}}` WHERE id <> {WITNESS} ORDER BY id"
        assert mirror.target.rows(query.format(into or table)) == mirror.source.rows(query.format(table)), table
    assert len(mirror.live_jobs()) == 1
