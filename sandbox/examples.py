"""The databases, files and connections that `dags/examples` needs."""

import json
import shlex
from collections.abc import Collection
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

from sandbox.addresses import ClusterAddress, DatabaseAddress, StackAddresses
from sandbox.flink_install import CONNECTORS, flink_home
from sandbox.java import jar, java_home
from sandbox.k8s.address import KubernetesAddress
from sandbox.process import Command, run
from sandbox.system_jars import flink_cdc_home, jars_for, pyflink_python

FOLDER = Path(__file__).parents[1] / "dags/examples"
SHOP = (FOLDER / "data/shop.sql").read_text()
WAREHOUSE = (FOLDER / "data/warehouse.sql").read_text()


def build_jar(source: Path, scratch: Path) -> None:
    """Writes `ticks.jar` beside the source."""
    tools, log = java_home() / "bin", scratch / "javac.log"
    run(Command([tools / "javac", "-cp", flink_home() / "lib/*", "-d", scratch / "classes", source]), log)
    run(
        Command([tools / "jar", "cfe", source.with_name("ticks.jar"), source.stem, "-C", scratch / "classes", "."]), log
    )


def build_image(kubernetes: KubernetesAddress, name: str, context: Path, systems: Collection[str] = ()) -> None:
    """With what `flinkcdc jars --fetch` would give, but from the cache."""
    (context / "jars/jobs").mkdir(parents=True, exist_ok=True)
    for connector in (*map(jar, CONNECTORS), *jars_for(systems)):
        (context / "jars" / connector.name).symlink_to(connector)
    (context / "jars/jobs/flinkcdc.jar").write_bytes(
        files("airflow_provider_flinkcdc.flink").joinpath("flinkcdc.jar").read_bytes()
    )
    kubernetes.build_image(name, context)


def cluster_json(cluster: ClusterAddress, systems: Collection[str]) -> str:
    """With the clients that run beside the provider. The gateway's folder has the cluster's jars in `lib/`."""
    connection = json.loads(cluster.airflow_json)
    connection["extra"]["flink_home"] = str(cluster.log_dir.with_name("gateway"))
    if "cdc-yaml" in systems:
        connection["extra"]["flink_cdc_home"] = str(flink_cdc_home())
    if "pyflink" in systems:
        connection["extra"]["pyflink_python"] = str(pyflink_python())
    return json.dumps(connection)


def lake_json(warehouse: Path, database: str) -> str:
    return json.dumps({"conn_type": "paimon", "host": f"file://{warehouse}", "schema": database})


def write_variables(file: Path, stack: StackAddresses, systems: Collection[str], directory: Path) -> None:
    """As a shell script to source."""
    connections = {
        "flinkcdc_ledger": json.dumps({"conn_type": "sqlite", "host": str(directory / "ledger.db")}),
        "flink": cluster_json(stack.flink, systems),
        "lake": lake_json(directory / "lake", "shop"),
        "mysql_shop": _mysql(stack.mysql, "shop", SHOP),
        "mysql_warehouse": _mysql(stack.mysql, "warehouse", WAREHOUSE),
    }
    if stack.postgres:
        connections["postgres_shop"] = _postgres(stack.postgres, "shop", SHOP)
        connections["postgres_warehouse"] = _postgres(stack.postgres, "warehouse", "")
    for name, server in (("kafka", stack.kafka), ("search", stack.opensearch or stack.elasticsearch)):
        if server:
            connections[name] = server.airflow_json_for("shop")
    if stack.yarn:
        connections["flink_on_yarn"] = stack.yarn.airflow_json((directory / "state").as_uri())
    if stack.kubernetes:
        build_image(stack.kubernetes, "flink-pipelines:1", directory / "image")
        connections["kubernetes_default"] = stack.kubernetes.new_namespace("flink")
        connections["flink_on_kubernetes"] = stack.kubernetes.airflow_json(
            "flink-pipelines:1", (directory / "state").as_uri()
        )
    (directory / "files/inbox").mkdir(parents=True)
    (directory / "files/inbox/first.csv").write_text("1,/,2026-01-01\n2,/lamp,2026-01-02\n")
    build_jar(FOLDER / "java/Ticks.java", directory)
    variables = {f"AIRFLOW_CONN_{name.upper()}": value for name, value in connections.items()} | {
        "JAVA_HOME": str(java_home()),
        "FLINKCDC_VAR_FOLDER": str(directory / "files"),
        "FLINKCDC_VAR_HIVE_CONF": str(directory / "hive"),
        "FLINKCDC_VAR_PYTHON": str(pyflink_python()) if "pyflink" in systems else "python",
    }
    file.touch(mode=0o600)
    file.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))


def _mysql(server: DatabaseAddress, name: str, script: str) -> str:
    connection = pymysql.connect(
        host=server.host,
        port=server.port,
        user=server.user,
        password=server.password,
        client_flag=CLIENT.MULTI_STATEMENTS,
    )
    with closing(connection), connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}; USE {name};\n{script} COMMIT")
        while cursor.nextset():
            pass
    return server.airflow_json_for(name)


def _postgres(server: DatabaseAddress, name: str, script: str) -> str:
    import psycopg

    for database, sql in (("postgres", f"CREATE DATABASE {name}"), (name, script)):
        place = f"host={server.host} port={server.port} dbname={database}"
        with psycopg.connect(place, user=server.user, password=server.password, autocommit=True) as connection:
            connection.execute(sql)
    return server.airflow_json_for(name)
