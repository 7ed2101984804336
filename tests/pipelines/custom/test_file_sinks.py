import json
import shutil

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Stop
from tests.support.waiting import wait_until


def test_a_day_is_overwritten_and_nothing_is_ever_appended_twice(examples, tmp_path):
    def archived():
        files = (file for file in (tmp_path / "archive").glob("*/*") if file.name[0] not in "._")
        return sorted(
            (file.parent.name[-1], json.loads(line)["id"]) for file in files for line in file.read_text().splitlines()
        )

    def arrive(name, text):
        (tmp_path / name).write_text(text)
        (tmp_path / name).rename(tmp_path / "inbox" / name)

    (tmp_path / "inbox").mkdir()
    arrive("a.csv", "1,/,2026-01-01\n2,/lamp,2026-01-02\n")
    archive = examples["archive"]
    archive.settings = {"variables": {"FOLDER": str(tmp_path)}, "checkpoint_interval": 1}
    archive.deploy()
    wait_until(lambda: archived() == [("1", 1), ("2", 2)], what="the first file")
    for day in (tmp_path / "archive").iterdir():
        (day / "damage").write_text('{"id": 66}\n')

    with pytest.raises(DeclarationError, match=r"no variable `DAYS`. Did you mean `DAY`"):
        archive.run(Backfill(variables={"DAYS": "2026-01-01"}))
    archive.run(Backfill(variables={"DAY": "2026-01-01"}))
    archive.cancel_jobs()
    arrive("b.csv", "3,/rug,2026-01-01\n")
    archive.run(Reconcile())
    wait_until(lambda: ("1", 3) in archived(), what="the second file")
    assert archived() == [("1", 1), ("1", 3), ("2", 2), ("2", 66)]

    examples.edit("sql/archive.sql", "'${FOLDER}/archive',", "'file://${FOLDER}/archive/',")
    examples.edit("sql/archive.sql", "'format' = 'json',", "'format' = 'json', 'compaction.file-size' = '64MB',")
    with pytest.raises(
        Refused, match="`archive` only appends, so starting from empty state would write its rows twice"
    ):
        archive.run(Resync(pipeline=archive.declare()))
    examples.edit("sql/archive_day.sql", "INSERT OVERWRITE", "INSERT INTO")
    archive.deploy()
    with pytest.raises(Refused, match=r"archive_day.sql:7: `archive` only appends"):
        archive.run(Backfill(variables={"DAY": "2026-01-01"}))
    assert (len(archived()), len(archive.live_jobs())) == (4, 1)

    examples.edit("sql/archive.sql", "FROM inbox", "FROM inbox WHERE id > 1")
    assert archive.plan().action == "refuse"
    archive.run(Stop())
    shutil.rmtree(tmp_path / "archive")
    archive.run(Resync(pipeline=archive.declare(), sinks_are_empty=True))
    wait_until(lambda: archived() == [("1", 3), ("2", 2)], what="the rebuilt archive")
