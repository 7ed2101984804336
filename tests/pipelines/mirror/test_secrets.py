import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from airflow_provider_flinkcdc.model.requests import Backfill, Stop
from tests.support.mirror import wired_mirror


@pytest.mark.parametrize(
    "engines", [("mysql", "postgres"), pytest.param(("postgres", "mysql"), marks=pytest.mark.slow)]
)
def test_no_password_is_in_flinks_logs_answers_or_state(engines, make_database, flink_cluster, tmp_path, monkeypatch):
    source, target = map(make_database, engines)
    key = uuid.uuid4().hex
    monkeypatch.setenv("AIRFLOW_CONN_KEY", f"generic://:{key}@")
    source.run("CREATE TABLE items (id INT PRIMARY KEY, phone VARCHAR(9)); INSERT INTO items VALUES (1, '555')")
    if source.engine == "postgres":
        source.run("ALTER TABLE items REPLICA IDENTITY FULL")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        mirror.deploy([{"name": "items", "hash_columns": ["phone"]}], hash_key_conn_id="key")
        mirror.run(Backfill())
        savepoint = Path(urlsplit(mirror.run(Stop()).savepoint).path)
        jobs = [job.id for job in mirror.cluster.jobs() if job.name.startswith(mirror.name)]

    paths = [
        f"jobs/{job}{page}" for job in jobs for page in ("", "/config", "/plan", "/exceptions", "/jobmanager/config")
    ]
    answers = [requests.get(f"{flink_cluster.rest_url}/{path}", timeout=60).content for path in paths]
    files = [path.read_bytes() for path in (*savepoint.iterdir(), *Path(flink_cluster.log_dir).glob("*manager.log"))]
    assert len(jobs) == 3
    assert any(b'"position"' in content for content in files)
    assert any(mirror.name.encode() in content for content in files)
    for secret in (source.password, target.password, key):
        assert not any(secret.encode() in content for content in (*answers, *files))
