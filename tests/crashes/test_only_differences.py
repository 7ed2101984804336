"""A backfill of only the differences, on real databases and the fake cluster."""

from airflow_provider_flinkcdc.lifecycle import differences
from airflow_provider_flinkcdc.model.errors import OperationFailed
from airflow_provider_flinkcdc.model.requests import Backfill
from tests.crashes.scenarios import damaged, running
from tests.crashes.shop import COLD_ROWS

DIFFERENCES = Backfill(only_differences=True)


def add_unlogged(world, rows, *, wrong_every):
    """Below the keys that the shop writes."""
    for side, label in ((world.shop.source, "'right'"), (world.shop.target, f"IF(i % {wrong_every}, 'right', 'no')")):
        side.run(
            f"SET cte_max_recursion_depth = {rows}",
            f"INSERT INTO items WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
            f" SELECT -10 - i, {label} FROM n",
        )


def test_a_right_target_costs_the_stream_no_pause(world):
    running(world)
    jobs = set(world.cluster.jobs)

    report = world.succeed(DIFFERENCES.but(where=f"id <= {COLD_ROWS}"))

    assert f"Rows compared: {COLD_ROWS}." in report.message
    assert (report.progress.slices, set(world.cluster.jobs)) == (0, jobs)


def test_many_differences_are_rewritten_over_several_pauses(world, monkeypatch):
    monkeypatch.setattr(differences, "KEYS_A_PAUSE", 5)
    running(world)
    add_unlogged(world, 3000, wrong_every=100)

    report = world.succeed(DIFFERENCES.but(max_rows_per_second=1500))

    assert report.progress.slices > 1
    assert report.progress.rows_copied == 0
    world.assert_converged()


def test_a_table_that_is_mostly_wrong_is_copied_and_swept_instead(world):
    damaged(world)
    add_unlogged(world, 1100, wrong_every=1)

    report = world.succeed(DIFFERENCES)

    assert report.warnings == ("`items` differs in too many rows, so the rest was copied.",)
    assert report.progress.rows_copied > 1100
    world.assert_converged()


def test_rows_that_were_found_and_not_rewritten_are_found_again_by_the_next_run(world):
    damaged(world)
    world.shop.target.run(
        "CREATE TRIGGER refuse BEFORE INSERT ON items FOR EACH ROW"
        f" IF NEW.id = {COLD_ROWS} THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not welcome'; END IF"
    )
    failure = world.run(DIFFERENCES)
    assert isinstance(failure, OperationFailed)
    assert "not welcome" in str(failure)
    world.assert_converged(damaged=True)
    world.shop.target.run("DROP TRIGGER refuse")

    world.succeed(DIFFERENCES)

    world.assert_converged()
