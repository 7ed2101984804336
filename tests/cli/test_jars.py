import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from airflow_provider_flinkcdc.flink.provider_jar import PROVIDER_JAR
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.loading import load_pipelines
from airflow_provider_flinkcdc.pipelines.kinds import jars_for
from sandbox.flink_install import CONNECTORS
from sandbox.system_jars import SYSTEMS

MYSQL_CDC, JDBC, MYSQL_DRIVER = CONNECTORS
FOR_MYSQL = (MYSQL_CDC, MYSQL_DRIVER)
PATHS = (
    "/maven/com/mysql/mysql-connector-j/8.4.0/mysql-connector-j-8.4.0.jar",
    "/maven/org/apache/flink/flink-sql-connector-mysql-cdc/3.5.0/flink-sql-connector-mysql-cdc-3.5.0.jar",
)
JARS = {Path(path).name: path.encode() * 2000 for path in PATHS}


def connection(engine):
    return json.dumps({"conn_type": engine, "host": "127.0.0.1", "port": 1, "schema": "shop"})


@pytest.fixture
def repository(flinkcdc):
    """Serves `files`. One that is in `cut` breaks off half way."""
    flinkcdc.connect(shop_db=connection("mysql"), warehouse=connection("mysql"))
    served = SimpleNamespace(files={path: JARS[Path(path).name] for path in PATHS}, cut=set(), asked=[])
    for path, algorithm in zip(PATHS, ("sha1", "sha256"), strict=True):
        digest = hashlib.new(algorithm, served.files[path]).hexdigest()
        served.files[f"{path}.{algorithm}"] = f"{digest.upper()}  {Path(path).name}\r\n".encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            if (body := served.files.get(self.path)) is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if self.path in served.cut else body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        served.options = ("--fetch", "lib", "--repository", f"http://me:hunter2@127.0.0.1:{server.server_port}/maven/")
        yield served
        server.shutdown()


def fetched(flinkcdc):
    return {file.name: file.read_bytes() for file in (flinkcdc.folder / "lib").iterdir()}


def test_a_folders_jars_are_listed_once_each_past_a_bad_file(flinkcdc):
    flinkcdc.connect(shop_db=connection("mysql"), warehouse=connection("mysql"), crm=connection("postgres"))
    flinkcdc.declare("tables: []", file="all/a.yaml")
    flinkcdc.declare(file="all/b.yaml", name="b")
    flinkcdc.declare(file="all/c.yaml", name="c", source="crm")

    assert flinkcdc("jars", "all", code=2).stdout.splitlines() == sorted([*FOR_MYSQL, *SYSTEMS["postgres"]])


def test_jars_are_fetched_once_and_a_different_file_is_never_replaced(flinkcdc, repository):
    flinkcdc.declare(file="other.yaml", name="other")

    answers = flinkcdc.json("jars", ".", *repository.options)
    flinkcdc("jars", "shop.yaml", *repository.options)

    assert fetched(flinkcdc) == JARS
    assert [answer["files"] for answer in answers] == [[f"lib/{name}" for name in JARS]] * 2
    assert [path for path in repository.asked if path in PATHS] == list(PATHS)

    patched = flinkcdc.folder / answers[0]["files"][0]
    patched.write_text("patched")
    assert "was left as it is" in flinkcdc("jars", "shop.yaml", *repository.options, code=1).stderr
    assert patched.read_text() == "patched"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda served: served.files.update({PATHS[1]: b"another"}), "does not match its sha256 checksum"),
        (lambda served: served.cut.add(PATHS[1]), "Try again"),
        (lambda served: served.files.pop(PATHS[1]), "HTTP 404"),
        (lambda served: served.files.update({f"{PATHS[1]}.sha256": b"<h1>Log in</h1>"}), "has no checksum"),
    ],
)
def test_a_jar_that_cannot_be_verified_leaves_nothing_behind(flinkcdc, repository, spoil, message):
    spoil(repository)

    error = flinkcdc("jars", "shop.yaml", *repository.options, code=1).stderr

    assert message in error
    assert "hunter2" not in error
    assert list(fetched(flinkcdc)) == [Path(PATHS[0]).name]


@pytest.mark.parametrize(
    ("source", "target"),
    [("postgres", "kafka"), ("mssql", "paimon"), ("oracle", "opensearch"), ("mysql", "elasticsearch")],
)
def test_a_mirror_needs_the_jars_that_the_tests_cluster_has(flinkcdc, monkeypatch, source, target):
    if target == "kafka":
        pytest.importorskip("confluent_kafka")
    monkeypatch.setenv("AIRFLOW_CONN_SHOP_DB", connection(source))
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", connection(target))

    jars, notes = jars_for(*load_pipelines(flinkcdc.folder), AirflowConnections())

    assert jars == sorted({*SYSTEMS.get(source, FOR_MYSQL), *SYSTEMS[target]})
    assert len(notes) == (target == "opensearch")


@pytest.mark.parametrize(
    ("statement", "jars", "note"),
    [
        ("TABLE t (n INT) WITH ('connector' = 'datagen')", [], ""),
        ("TABLE t (n INT) WITH ('connector' = 'mysql-cdc')", [MYSQL_CDC, MYSQL_DRIVER], ""),
        ("TABLE t (n INT) WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'db')", [JDBC, MYSQL_DRIVER], ""),
        ("CATALOG c WITH ('type' = 'jdbc', 'base-url' = 'jdbc:postgresql://db')", [JDBC, SYSTEMS["postgres"][1]], ""),
        ("TABLE t (n INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:db2://db/x')", [JDBC], "JDBC driver"),
        ("TABLE t (n INT) WITH ('connector' = 'kafka', 'format' = 'avro')", SYSTEMS["kafka"], "format `avro`"),
        ("TABLE t (n INT) WITH ('connector' = 'pulsar')", [], "connector `pulsar`"),
        ("CATALOG c WITH ('type' = 'hive')", SYSTEMS["hive"], ""),
        ("CATALOG c WITH ('type' = 'paimon')", SYSTEMS["paimon"], ""),
    ],
)
@pytest.mark.parametrize("script", ["stream.sql", "batch.sql"])
def test_a_script_needs_the_jars_of_its_connectors(tmp_path, monkeypatch, script, statement, jars, note):
    monkeypatch.setenv("AIRFLOW_CONN_DB", connection("mysql"))
    for name, value in (("stream.sql", "1"), ("batch.sql", "${DAY}")):
        (tmp_path / name).write_text(f"CREATE {statement};\n" * (name == script) + f"INSERT INTO t SELECT {value};")
    declaration = "name: a\nkind: sql\nflink_conn_id: c\nscript: stream.sql\nbackfill_script: batch.sql"
    (tmp_path / "a.yaml").write_text(declaration)

    found, notes = jars_for(*load_pipelines(tmp_path), AirflowConnections())

    assert found == sorted(jars)
    assert [note in each for each in notes] == ([True] if note else [])


def test_an_image_for_kubernetes_gets_the_providers_jar_apart_from_the_connectors(flinkcdc, repository):
    extra = {"mode": "kubernetes", "image": "flink:1", "state_dir": "s3://bucket/flink"}
    flinkcdc.connect(cluster=json.dumps({"conn_type": "flinkcdc", "extra": extra}))

    flinkcdc("jars", "shop.yaml", *repository.options)

    folder = flinkcdc.folder / "lib"
    written = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.jar")}
    assert written == JARS | {"jobs/flinkcdc.jar": PROVIDER_JAR.read_bytes()}
