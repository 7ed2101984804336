"""A few rounds of `make chaos`, on a cluster and a target of their own."""

import random
from collections import Counter
from dataclasses import replace
from glob import glob
from pathlib import Path

import pytest

from tests.chaos import data
from tests.chaos.arena import Arena
from tests.chaos.referee import Referee
from tests.chaos.rounds import Shape, schedule
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def arena(mysql_server, run_dir):
    with Arena(run_dir / "chaos", mysql_server) as running:
        yield running


def complete_checkpoints(arena, job_id):
    """Oldest first."""
    # Flink removes old ones meanwhile, which `Path.glob` does not bear.
    files = glob(f"{arena.directory}/flink/checkpoints/**/{job_id}/chk-*/_metadata", recursive=True)  # noqa: PTH207
    folders = [Path(file).parent for file in files]
    return sorted(folders, key=lambda folder: int(folder.name.removeprefix("chk-")))


def test_a_seed_gives_the_same_rounds_which_cover_victims_and_operations_evenly():
    rounds = schedule(1, 105)

    assert rounds == schedule(1, 105) != schedule(2, 105)
    assert list(Counter((each.victim, each.operation) for each in rounds).values()) == [5] * 21
    assert all((each.before != each.after) == (each.operation == "redeploy") for each in rounds)


def test_rounds_with_postgres_kill_the_source_too_and_most_are_quiet():
    rounds = schedule(1, 29, source="postgres")

    assert len({(each.victim, each.operation) for each in rounds}) == 29
    assert {"source", "replication"} < {each.victim for each in rounds}
    assert Counter(each.quiet for each in rounds) == {True: 20, False: 9}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "seed", "victim", "operation", "phase"),
    [
        ("postgres", 2, "target", "backfill", "work"),
        ("postgres", 1, "source", "redeploy", "start"),
        ("postgres", 1, "replication", "repair", "prepare"),
        ("postgres", 1, "jobmanager", "copy", None),
        ("mysql", 1, "jobmanager", "copy", None),
        ("mysql", 1, "cli", "copy", None),
        ("mysql", 2, "target", "backfill", "work"),
        ("mysql", 1, "cli", "redeploy", "start"),
    ],
)
def test_the_pipeline_converges_after_a_kill(arena, source, seed, victim, operation, phase):
    arena.choose_source(source)
    (round_,) = schedule(seed, 1, [victim], [operation], source)

    result = Referee(arena).play(replace(round_, phase=phase))

    assert result.fault is None
    assert result.phase


@pytest.mark.parametrize("source", [pytest.param("postgres", marks=pytest.mark.slow), "mysql"])
def test_a_killed_copy_goes_on_from_its_finished_chunks_and_loses_no_delete(arena, source):
    def copied_through():
        return arena.target.rows("SELECT COALESCE(MAX(n), 0) FROM order_lines")[0][0]

    def checkpoints():
        return complete_checkpoints(arena, job["jid"])

    arena.choose_source(source)
    referee, shape = Referee(arena), Shape(with_customers=False)
    arena.wipe()
    arena.declare(shape, checkpoint_interval=3600, snapshot_rows_per_second=40)
    referee.must("deploy")
    (job,) = arena.live_jobs()
    # Whatever state the deploy had Flink take knows nothing of this row.
    early, taken = copied_through() + 1, checkpoints()
    wait_until(lambda: copied_through() > early + 2, what="another chunk")
    arena.target.run(f"UPDATE order_lines SET amount = -1 WHERE n = {early}")
    arena.source.run(f"DELETE FROM order_lines WHERE n = {early + 1}")

    arena.servers["taskmanager"].kill()
    reached = copied_through()
    arena.source.run(f"DELETE FROM order_lines WHERE n IN ({early + 2}, {data.ROWS})")
    assert (reached < data.ROWS - 1, checkpoints()) == (True, taken)
    arena.servers["taskmanager"].start()

    wait_until(lambda: copied_through() > reached, what="the copy to go on")
    assert [each["jid"] for each in arena.live_jobs()] == [job["jid"]]
    arena.declare(shape)
    referee.must("deploy")
    with pytest.raises(AssertionError, match=rf"differ in 2 places.*order_lines \({early}, \d+, \d, -1"):
        referee.judge(shape)
    arena.target.run(f"UPDATE order_lines SET amount = n WHERE n = {early}")
    referee.judge(shape)
    assert arena.ledger.rows("SELECT COUNT(*) FROM flinkcdc_operations") == [(2,)], "A sweep was needed"


def test_reconcile_restores_the_newest_retained_checkpoint_when_the_job_manager_comes_back_empty(arena):
    arena.choose_source("mysql")
    referee, shape = Referee(arena), arena.shape or Shape()
    referee.set_up(shape)
    (old,) = arena.live_jobs()
    arena.target.run("UPDATE orders SET amount = -1 WHERE id = 10")
    with data.writes(arena.source, random.Random(1)):
        earlier = complete_checkpoints(arena, old["jid"])
        wait_until(lambda: set(complete_checkpoints(arena, old["jid"])) - set(earlier), what="another checkpoint")
        arena.servers["jobmanager"].kill()
        newest = complete_checkpoints(arena, old["jid"])[-1]
        arena.servers["jobmanager"].start()
        assert arena.ask_flink("/jobs/overview") == {"jobs": []}

        referee.must("reconcile")

    # A fresh copy would have rewritten this row.
    with pytest.raises(AssertionError, match=r"differ in 2 places.*\(10, 10, -1"):
        referee.judge(shape)
    arena.target.run("UPDATE orders SET amount = 10 WHERE id = 10")
    referee.judge(shape)
    (new,) = arena.live_jobs()
    assert newest not in earlier
    assert arena.ask_flink(f"/jobs/{new['jid']}/checkpoints")["latest"]["restored"]["external_path"] == f"file:{newest}"
