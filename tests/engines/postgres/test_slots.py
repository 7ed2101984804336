"""What a PostgreSQL source makes of the publications and slots that it finds. No job runs."""

from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.engines.postgres.source import PostgresSource
from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import Refused, Rejected

LONG = "a" * 44


@pytest.fixture
def postgres(examples, make_database):
    database = make_database("postgres")
    database.run("CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL")
    examples.connect(postgres_shop=database.airflow_json)
    return database


@pytest.fixture
def may_not_publish(examples, postgres):
    user = postgres.name
    postgres.run(f"""
        CREATE ROLE {user} LOGIN REPLICATION PASSWORD '{postgres.password}';
        ALTER TABLE t OWNER TO {user}; GRANT CREATE ON SCHEMA public TO {user}
    """)
    examples.connect(postgres_shop=replace(postgres, user=user).airflow_json)
    yield
    postgres.run(f"DROP OWNED BY {user}; DROP ROLE {user}")


def run_ddl(*statements):
    with open_database(AirflowConnections().database("postgres_shop")) as database:
        for statement in statements:
            PostgresSource().run_ddl(database, statement)


def test_a_publications_statements_can_be_repeated(postgres):
    run_ddl(*["CREATE PUBLICATION p", "ALTER PUBLICATION p ADD TABLE ONLY t"] * 2)

    assert postgres.rows("SELECT pubname, tablename FROM pg_publication_tables") == [("p", "t")]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER PUBLICATION p ADD TABLE ONLY already_paid", "does not exist"),
        ("CREATE TABLE t (id int)", 'relation "t" already exists'),
    ],
)
def test_a_statement_that_did_not_do_its_work_fails(postgres, statement, cause):
    postgres.run("CREATE PUBLICATION p")

    with pytest.raises(Rejected, match=cause):
        run_ddl(statement)


def mirror_beside(examples, postgres, name, other):
    postgres.rows(f"SELECT pg_create_logical_replication_slot('flinkcdc_{other[:44]}_2abcd00', 'pgoutput')")
    mirror = examples.mirror("postgres_shop", "mysql_warehouse", ["t"])
    mirror.name = name
    # It starts no job, and its clean-up would cancel those of other tests' pipelines whose names begin alike.
    examples.opened.remove(mirror)
    return mirror


@pytest.mark.parametrize("other", ["shop_eu", "shop_de"])
def test_the_slot_of_a_longer_name_is_not_the_pipelines_own(examples, postgres, may_not_publish, other):
    problems = mirror_beside(examples, postgres, "shop", other).plan().problems

    assert [problem.message for problem in problems] == [f'"{postgres.name}" may not create a publication.']


@pytest.mark.parametrize(("name", "other"), [("shop-us", "shop_us"), (f"{LONG}1", f"{LONG}2")], ids=["dash", "cut"])
def test_nor_is_one_that_differs_only_in_its_number(examples, postgres, may_not_publish, name, other):
    with pytest.raises(Refused, match=r"may not create a publication\. Run: GRANT CREATE ON DATABASE"):
        mirror_beside(examples, postgres, name, other).plan()
