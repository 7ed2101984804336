"""The privileges that the manual lists are enough, and none is spare. Users get the manual's statements and no more."""

import re
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.requests import Backfill, Retire, Stop
from tests.support.mirror import wired_mirror
from tests.support.stack import scratch_database

MANUAL = (Path(__file__).parents[2] / "docs/guides/install.md").read_text()
TITLES = {"mysql": "MySQL", "postgres": "PostgreSQL"}
DATABASES = {"source": "shop", "target": "warehouse", "ledger": "ledger"}
SETTINGS = {"checkpoint_interval": 1, "on_new_column": "add"}


class Account:
    """A user of one database, which `admin` reaches with every right."""

    def __init__(self, admin, role):
        self.admin, self.role = admin, role
        self.user = f"{role}_{uuid.uuid4().hex[:10]}"
        self.owner = f"{self.user}_owner"
        self.login = replace(admin, user=self.user, password=uuid.uuid4().hex)
        block = re.search(rf"### {TITLES[admin.engine]} {role}\n\n```sql\n(.*?)```", MANUAL, re.DOTALL)[1]
        names = {f"cdc_{role}": self.user, DATABASES[role]: admin.name, "shop_owner": self.owner}
        self.grants = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), block).splitlines()

    def create(self):
        admin, password = self.admin, self.login.password
        if admin.engine == "mysql":
            admin.run(f"CREATE USER {self.user} IDENTIFIED BY '{password}'")
        else:
            admin.run(f"CREATE ROLE {self.user} LOGIN PASSWORD '{password}'; CREATE ROLE {self.owner}")
            admin.run(f"REVOKE ALL ON DATABASE {admin.name} FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC")
        admin.run("\n".join(self.grants))

    def drop(self):
        if self.admin.engine == "mysql":
            self.admin.run(f"DROP USER {self.user}")
        else:
            both = f"{self.user}, {self.owner}"
            self.admin.run(f"DROP OWNED BY {both} CASCADE; DROP ROLE {both}")

    @property
    def privileges(self):
        """Each single one, with the statement that takes it away and the one that gives it back."""
        found = {}
        for statement in self.grants:
            if statement.startswith("ALTER ROLE"):
                found["REPLICATION"] = (statement.replace("REPLICATION", "NOREPLICATION"), statement)
                continue
            listed, place = re.fullmatch(r"GRANT (.+?)( ON .+)? TO \w+;", statement).groups("")
            for each in listed.split(", "):
                found[f"{each}{place}"] = (f"REVOKE {each}{place} FROM {self.user}", statement)
        return found

    def unnamed(self, complaint, privileges):
        """Those of the privileges that `complaint()` does not name while the user lacks them."""
        return [privilege for privilege in privileges if not self._is_named(privilege, complaint)]

    def _is_named(self, privilege, complaint):
        revoke, grant = self.privileges[privilege]
        self.admin.run(revoke)
        said = complaint()
        self.admin.run(grant)
        word = privilege.partition(" ON ")[0]
        return {self.owner: "its owner's role", "CONNECT": "permission denied for database"}.get(word, word) in said


class Shop:
    def __init__(self, mirror, accounts):
        self.mirror, self.accounts = mirror, accounts
        self.source, self.target = mirror.source, mirror.target

    def create_table(self, name):
        self.source.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, label VARCHAR(20))")
        self.source.run(f"INSERT INTO {name} VALUES " + ", ".join(f"({n}, '{name} {n}')" for n in range(1, 21)))
        if self.source.engine == "postgres":
            self.source.run(f"ALTER TABLE {name} OWNER TO {self.accounts['source'].owner}")

    def add_a_table_and_a_column(self):
        self.create_table("extras")
        self.source.run("ALTER TABLE items ADD COLUMN size INT DEFAULT 7")

    @contextmanager
    def unable_to_alter(self):
        """Yields the statement that `plan` should offer."""
        name, user, owner = self.target.name, self.accounts["target"].user, self.accounts["target"].owner
        if self.target.engine == "mysql":
            self.target.run(f"REVOKE ALTER ON {name}.* FROM {user}")
            yield f"GRANT ALTER ON `{name}`.`items` TO `{user}`"
            self.target.run(f"GRANT ALTER ON {name}.* TO {user}")
        else:
            self.target.run(f"ALTER TABLE items OWNER TO {owner}; GRANT ALL ON items TO {user}")
            yield f'ALTER TABLE "items" OWNER TO "{user}"'
            self.target.run(f"ALTER TABLE items OWNER TO {user}")

    def damage(self):
        self.target.run("DELETE FROM items WHERE id = 5; UPDATE items SET label = 'wrong' WHERE id = 6")
        self.target.run("INSERT INTO items (id, label) VALUES (900, 'stale')")

    def assert_equal(self, *tables):
        for table in tables:
            query = f"SELECT * FROM {table} ORDER BY id"
            assert self.target.rows(query) == self.source.rows(query) != []

    def complaint(self, tables):
        """All that `plan` has against a deploy."""
        try:
            plan = self.mirror.plan(tables, **SETTINGS)
        except FlinkCdcError as error:
            return str(error)
        return " ".join(f"{problem.message} {problem.fix}" for problem in plan.problems if not problem.warning)


@pytest.fixture
def shop(engine, request, cluster, tmp_path):
    with ExitStack() as stack:
        accounts = {}
        for role in DATABASES:
            database = stack.enter_context(scratch_database(request.getfixturevalue(f"{engine}_server")))
            accounts[role] = account = Account(database, role)
            account.create()
            stack.callback(account.drop)
        source, target = accounts["source"].admin, accounts["target"].admin
        mirror = stack.enter_context(wired_mirror(source, target, cluster, tmp_path))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for role, conn_id in {"source": "SOURCE", "target": "TARGET", "ledger": "FLINKCDC_LEDGER"}.items():
            patch.setenv(f"AIRFLOW_CONN_{conn_id}", accounts[role].login.airflow_json)
        shop = Shop(mirror, accounts)
        shop.create_table("items")
        yield shop


@pytest.mark.parametrize(
    ("engine", "cluster"),
    [("mysql", "fake"), pytest.param("mysql", "real", marks=pytest.mark.slow), ("postgres", "real")],
    indirect=["cluster"],
)
def test_the_listed_privileges_are_enough_for_a_whole_life(shop):
    mirror, both = shop.mirror, ("items", "extras")
    mirror.deploy(**SETTINGS)
    mirror.wait()
    shop.assert_equal("items")

    shop.add_a_table_and_a_column()
    with shop.unable_to_alter() as fix:
        assert fix in shop.complaint(both)
    mirror.deploy(both, **SETTINGS)
    shop.source.run("DELETE FROM items WHERE id = 1; UPDATE extras SET label = 'new' WHERE id = 2")
    assert mirror.wait().proved
    shop.assert_equal(*both)
    status = mirror.status()
    assert (status.job_state, status.drift) == ("RUNNING", ())

    shop.damage()
    mirror.run(Backfill(tables=("items",)))
    shop.assert_equal(*both)

    shop.damage()
    repaired = mirror.check(mirror.declare(both, **SETTINGS), tables=("items",), full=True, repair=True)
    assert (repaired.verdict, repaired.tables[0].repaired) == ("pass", 3)
    shop.assert_equal(*both)

    assert not mirror.run(Retire()).warnings
    assert (mirror.status().phase, mirror.live_jobs()) == ("retired", [])
    shop.assert_equal(*both)
    if shop.source.engine == "postgres":
        assert shop.source.rows("SELECT 1 FROM pg_publication") == []
        assert shop.source.rows("SELECT 1 FROM pg_replication_slots WHERE database = current_database()") == []


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_plan_names_each_privilege_of_the_source_and_the_target_when_it_is_needed(shop):
    accounts = [shop.accounts["source"], shop.accounts["target"]]
    assert shop.complaint(["items"]) == ""

    needed_later = [account.unnamed(lambda: shop.complaint(["items"]), account.privileges) for account in accounts]
    shop.mirror.deploy(**SETTINGS)
    shop.mirror.wait()
    # The job would add the column itself.
    shop.mirror.run(Stop())
    shop.add_a_table_and_a_column()

    assert shop.complaint(["items", "extras"]) == ""
    for account, privileges in zip(accounts, needed_later, strict=True):
        assert account.unnamed(lambda: shop.complaint(["items", "extras"]), privileges) == []


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_the_ledger_needs_each_privilege_and_works_once_it_is_granted(shop):
    ledger = shop.accounts["ledger"]

    def use():
        shop.mirror.run(Stop())
        assert shop.mirror.check().verdict == "fail"

    for revoke, grant in ledger.privileges.values():
        ledger.admin.run(revoke)
        with pytest.raises(FlinkCdcError, match=r"The ledger, .* cannot be used: .*(denied|no schema)"):
            use()
        ledger.admin.run(grant)
        use()
        tables = ledger.admin.rows(
            "SELECT table_name FROM information_schema.tables WHERE table_schema IN ('public', %s)", [ledger.admin.name]
        )
        ledger.admin.run(f"DROP TABLE {', '.join(name for (name,) in tables)}")


@pytest.mark.parametrize("engine", ["postgres"])
def test_plan_names_what_a_user_of_postgres_lacks_on_its_schema(shop):
    needed = {"source": ["USAGE ON SCHEMA public"], "target": ["USAGE ON SCHEMA public", "CREATE ON SCHEMA public"]}

    for role, privileges in needed.items():
        assert shop.accounts[role].unnamed(lambda: shop.complaint(["items"]), privileges) == []
