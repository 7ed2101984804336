import json
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import requests

from tests.support.forked_command import run_forked


class Command:
    """The installed `flinkcdc`, run in a folder of its own that holds `shop.yaml` and a SQLite ledger."""

    def __init__(self, folder):
        self.folder = folder
        self.forks = True
        """Whether a command that is simply run to its end is spared its imports. `start` never is."""
        self.name = f"cli_{uuid.uuid4().hex[:10]}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW_CONN_")}
        self.connect(flinkcdc_ledger=json.dumps({"conn_type": "sqlite", "host": str(folder / "ledger.db")}))
        self.declare()

    def connect(self, **connections):
        self.env.update({f"AIRFLOW_CONN_{conn_id.upper()}": text for conn_id, text in connections.items()})

    def declare(self, rest="tables: [orders]", *, file="shop.yaml", name=None, source="shop_db"):
        path = self.folder / file
        path.parent.mkdir(exist_ok=True)
        ids = f"flink_conn_id: cluster\nsource_conn_id: {source}\ntarget_conn_id: warehouse"
        path.write_text(f"name: {name or self.name}\n{ids}\n{rest}\n")

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [Path(sys.executable).with_name("flinkcdc"), *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes)

    def finish(self, process, code):
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
        return _vetted(subprocess.CompletedProcess(process.args[1:], process.returncode, stdout, stderr), code)

    def __call__(self, *arguments, code=0):
        if not self.forks:
            return self.finish(self.start(*arguments), code)
        return _vetted(subprocess.CompletedProcess(arguments, *run_forked(arguments, self.folder, self.env, 300)), code)

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--json", code=code).stdout)


def _vetted(done, code):
    print("$ flinkcdc", *done.args, f"\n{done.stderr}{done.stdout}")
    assert done.returncode == code
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture
def flinkcdc(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def closed_port():
    """Bound, so that nobody else takes it, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def silent_server():
    """Accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


@pytest.fixture
def shop(flinkcdc, source, target):
    """Twenty equal orders on both sides, and no cluster."""
    for database in (source, target):
        database.run("CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(80), price DECIMAL(8, 2))")
        database.run("INSERT INTO orders VALUES " + ", ".join(f"({n}, 'note {n}', {n}.10)" for n in range(1, 21)))
    flinkcdc.connect(shop_db=source.airflow_json, warehouse=target.airflow_json)
    return flinkcdc


@pytest.fixture
def live_jobs(shop, cluster, fake_cluster):
    def live_jobs():
        jobs = requests.get(f"{cluster.rest_url}/jobs/overview", timeout=30).json()["jobs"]
        return [job["jid"] for job in jobs if job["name"].startswith(shop.name) and job["end-time"] < 0]

    shop.forks = cluster == fake_cluster
    shop.connect(cluster=cluster.airflow_json)
    yield live_jobs
    for job_id in live_jobs():
        requests.patch(f"{cluster.rest_url}/jobs/{job_id}", params={"mode": "cancel"}, timeout=30)
