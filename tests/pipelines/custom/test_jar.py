import pytest

from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Rollback
from sandbox.examples import build_jar
from tests.support.waiting import wait_until


def test_a_changed_jar_is_found_by_its_content_goes_on_from_a_savepoint_and_is_rolled_back(examples, tmp_path):
    def runs():
        return examples.warehouse.rows("SELECT greeting, MIN(n), MAX(n) FROM ticks GROUP BY run, greeting ORDER BY 2")

    source, jar = examples.folder / "java/Ticks.java", examples.folder / "java/ticks.jar"
    build_jar(source, tmp_path)
    ticks = examples["ticks"]
    ticks.deploy()
    jar.touch()
    assert not ticks.deploy().changed
    with pytest.raises(Refused, match=r"ClassNotFoundException.*Tocks"):
        ticks.deploy(entry_class="Tocks")

    examples.edit("java/Ticks.java", '"hello"', '"again"')
    build_jar(source, tmp_path)
    assert ticks.plan().changes == ("Use the new jar.",)
    ticks.deploy()
    ticks.run(Rollback())

    first, second, third = wait_until(lambda: len(runs()) == 3 and runs(), what="three runs")
    assert [run[:2] for run in (first, second, third)] == [
        ("hello", 1),
        ("again", first[2] + 1),
        ("hello", second[2] + 1),
    ]
    assert len(ticks.live_jobs()) == 1
    assert examples.warehouse.password.encode() not in examples.ledger.read_bytes()
