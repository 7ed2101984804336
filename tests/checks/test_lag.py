"""Lag is not damage, and damage is not lag."""

import random
from itertools import count

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from tests.support.comparing import LaggingStream, ScriptedStream, counts, suspecting
from tests.support.waiting import wait_until

ROWS = 4000
QUIET = range(1, 100)


def workload(seed=1):
    """Three fifths of the writes go to three hot rows: a counter, a toggle, and one that comes and goes."""
    chance, counter, fresh = random.Random(seed), count(), count(ROWS + 1)

    def write():
        return chance.choice(
            [
                (ROWS, next(counter)),
                (ROWS - 1, chance.choice([0, 0, 0, 1])),
                (ROWS - 2, chance.choice([None, None, 7])),
                (chance.randint(QUIET.stop, ROWS - 3), chance.choice([None, next(counter)])),
                (next(fresh), 0),
            ]
        )

    return write


def test_fifty_checks_under_writes_with_hot_rows_never_fail(sides):
    sides.fill(ROWS)
    with LaggingStream(sides, workload(), lag=0.04) as stream:
        wait_until(lambda: stream.written > 100)
        verdicts = [sides.check(stream=stream, full=turn % 2, sample=300, seed=turn).verdict for turn in range(50)]
    assert set(verdicts) == {"pass"}


def test_a_full_check_under_writes_finds_exactly_what_was_planted(sides):
    sides.fill(ROWS)
    sides.target.run("UPDATE t SET v = -1 WHERE id IN (3, 50); DELETE FROM t WHERE id = 9; INSERT INTO t VALUES (0, 0)")
    with LaggingStream(sides, workload()) as stream:
        wait_until(lambda: stream.written > 100)
        outcome = sides.outcome(stream=stream, full=True)
    assert sorted(outcome.confirmed["t"]) == [("0",), ("3",), ("50",), ("9",)]


def test_a_damaged_column_of_a_hot_row_is_found(sides):
    sides.fill(10, "id INT PRIMARY KEY, v INT, w INT", "n, n, n")
    sides.target.run("UPDATE t SET w = 0 WHERE id = 1")
    counter = count()
    with LaggingStream(sides, lambda: (1, next(counter))) as stream:
        table = sides.check(stream=stream, full=True)
    assert table.by_column == {"w": 1}


def test_totals_under_writes_raise_no_alarm_but_catch_a_steady_mismatch(sides):
    sides.fill(ROWS)
    totals = {"totals": {"sum": ["v"]}}
    with LaggingStream(sides, workload()) as stream:
        assert [sides.check(totals, stream=stream, sample=10).verdict for _ in range(2)] == ["pass"] * 2
        sides.target.run("DELETE FROM t WHERE id = 7")
        assert counts(sides.check(totals, stream=stream, sample=10)) == (1, 0, 0)


def test_a_row_that_looks_still_for_two_rounds_is_not_confirmed(sides):
    sides.fill(5)
    sides.target.run("UPDATE t SET v = 0 WHERE id = 1")
    stream = ScriptedStream(lambda wait: wait == 4 and sides.target.run("UPDATE t SET v = 1 WHERE id = 1"))
    assert sides.check(stream=stream).verdict == "pass"


def restless(sides, rows):
    return ScriptedStream(lambda _: sides.source.run(f"UPDATE t SET v = v + 1 WHERE {rows}"))


def test_too_many_unsettled_rows_are_inconclusive(sides, full):
    sides.fill(200)
    table = sides.check(stream=restless(sides, "id <= 30"), full=full)
    assert (table.verdict, table.unsettled) == ("inconclusive", 30)
    assert "30 of 200 rows never stood still" in table.summary


def test_unsettled_rows_widen_the_bound_and_stay_suspect(sides):
    sides.fill(5000)
    clean = sides.check(sample=1000)
    outcome = sides.outcome(sample=1000, stream=restless(sides, "id % 100 = 1"), suspects=suspecting(1, 2))
    assert outcome.result.verdict == "pass"
    assert outcome.result.tables[0].bound > 2 * clean.bound
    assert outcome.suspects == suspecting(1)


def test_rounds_in_which_the_job_restarted_prove_nothing(sides):
    sides.fill(5)
    sides.target.run("UPDATE t SET v = 0")
    table = sides.check(stream=ScriptedStream(disturbed=lambda: True))
    assert (table.verdict, table.different) == ("inconclusive", 0)
    assert "restarting" in table.summary
    once = ScriptedStream(disturbed=lambda: once.waits == 3)
    assert sides.check(stream=once).different == 5
    assert once.waits == 6


def test_a_stream_that_dies_midway_confirms_nothing_and_clears_no_suspect(sides):
    def die(wait):
        if wait > 1:
            raise NotCaughtUp("The job has failed.")

    sides.fill(5)
    sides.target.run("DELETE FROM t WHERE id = 2")
    outcome = sides.outcome(stream=ScriptedStream(die), suspects=suspecting(2))
    assert (outcome.result.verdict, outcome.confirmed, outcome.suspects) == ("inconclusive", {}, suspecting(2))


def test_tables_share_their_waits(sides):
    names = [f"t{number}" for number in range(16)]
    sides.run("".join(f"CREATE TABLE {name} (id INT PRIMARY KEY) SELECT 1 AS id;" for name in names))
    clean, damaged = ScriptedStream(), ScriptedStream()
    assert sides.outcome(sides.pipeline(tables=names), stream=clean).result.verdict == "pass"
    sides.target.run("".join(f"DELETE FROM {name};" for name in names))
    assert sides.outcome(sides.pipeline(tables=names), stream=damaged).result.differences == 16
    assert (clean.waits, damaged.waits) == (1, 4)


def test_a_scan_that_saw_every_row_change_passes_once_they_settle(sides):
    sides.fill(12_000, "id VARCHAR(9) PRIMARY KEY, v INT")
    stream = ScriptedStream(lambda wait: (sides.source if wait == 1 else sides.target).run("UPDATE t SET v = 0"))
    table = sides.check(stream=stream, full=True)
    assert (table.verdict, table.unsettled, stream.waits) == ("pass", 0, 2)
