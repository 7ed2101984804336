"""Every operation: how the pipeline stands before it, the request, and what shows that it was done."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from airflow_provider_flinkcdc.model import requests
from airflow_provider_flinkcdc.model.requests import (
    Backfill,
    Deploy,
    Reconcile,
    Repair,
    Resume,
    Resync,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)
from tests.crashes.shop import COLD_ROWS, DAMAGED_KEYS
from tests.crashes.world import BAD_PARALLELISM, World, declared

REPAIR = Repair(pipeline=declared(), keys={"items": tuple((str(key),) for key in DAMAGED_KEYS)})
SLICED = Backfill(where=f"id <= {COLD_ROWS}", max_rows_per_second=1, max_pause=30)
SKIPS_CHANGES = Deploy(pipeline=declared(parallelism=BAD_PARALLELISM, checkpoint_interval=1))
"""Its job completes a checkpoint before it fails, and so moves a slot past changes that it never wrote."""


@dataclass(frozen=True)
class Scenario:
    arrange: Callable[[World], None]
    request: requests.Request
    is_done: Callable[[World], bool] = lambda _: True
    repairs: bool = False
    """The target is damaged beforehand."""
    fails: bool = False
    leaves_unfinished: bool = False
    """What its failed job did to the target may be left to `reconcile`, if it says so."""


def running(world, **settings):
    world.succeed(Deploy(pipeline=declared(**settings)))
    world.assert_converged()
    world.pass_time(15)


def stopped(world):
    running(world)
    world.succeed(Stop())
    world.pass_time(15)


def damaged(world):
    running(world)
    world.shop.damage()


def with_a_new_column(world):
    running(world, on_new_column="add")
    world.shop.add_colour()


def redeployed(world):
    running(world)
    running(world, parallelism=2)


def with_savepoints_to_dispose_of(world):
    running(world, keep_savepoints=1, savepoint_interval=7200)
    world.succeed(Savepoint())
    world.pass_time(15)


def with_a_savepoint_due(world):
    with_savepoints_to_dispose_of(world)
    world.pass_time(7300)


def failed(world):
    running(world)
    world.cluster.fail(world.stream, "java.lang.OutOfMemoryError", for_good=True)
    world.pass_time(5)


def forgotten(world):
    running(world)
    world.cluster.restart()
    world.pass_time(5)


def retired(world):
    running(world)
    world.succeed(Retire())
    world.pass_time(15)


def without_its_slot(world):
    stopped(world)
    world.shop.drop_slot()
    world.pass_time(15)


def is_retired(world):
    return world.ledger_row()[1]["is_retired"] and not world.shop.held()


def runs_with(parallelism):
    return lambda world: world.stream.definition.parallelism == parallelism


def went_in_slices(world):
    return sum(report.progress.slices for report in world.history().operations if report.progress) > 1


def has_only_a_new_savepoint(world):
    savepoints = [file for file in world.cluster.files.values() if file.is_savepoint]
    history = world.history()
    said_why_not = any("was not disposed of" in warning for report in history.operations for warning in report.warnings)
    return savepoints and (history.restore_points[-1].path not in world.cluster.files or said_why_not)


SCENARIOS = {
    "first deploy": Scenario(lambda _: None, Deploy(pipeline=declared())),
    "redeploy": Scenario(running, Deploy(pipeline=declared(parallelism=2)), runs_with(2)),
    "add a table": Scenario(running, Deploy(pipeline=declared(["items", "orders"])), lambda w: "orders" in w.copied),
    "add a column": Scenario(
        with_a_new_column, Deploy(pipeline=declared(on_new_column="add")), lambda w: "colour" in w.copied["items"]
    ),
    "rollback": Scenario(redeployed, Rollback(), runs_with(1)),
    "bad deploy": Scenario(running, Deploy(pipeline=declared(parallelism=BAD_PARALLELISM)), runs_with(1), fails=True),
    "resume": Scenario(stopped, Deploy(pipeline=declared())),
    "resume without a deploy": Scenario(stopped, Resume()),
    "stop": Scenario(running, Stop()),
    "savepoint": Scenario(running, Savepoint()),
    "savepoint and disposal": Scenario(with_savepoints_to_dispose_of, Savepoint(), has_only_a_new_savepoint),
    "backfill in slices": Scenario(damaged, SLICED, went_in_slices, repairs=True),
    "backfill": Scenario(damaged, Backfill(), repairs=True),
    "backfill of differences": Scenario(damaged, Backfill(only_differences=True), repairs=True),
    "repair": Scenario(damaged, REPAIR, repairs=True),
    "resync": Scenario(damaged, Resync(pipeline=declared()), repairs=True),
    "reconcile a failed job": Scenario(failed, Reconcile()),
    "reconcile a forgotten job": Scenario(forgotten, Reconcile()),
    "scheduled savepoint": Scenario(with_a_savepoint_due, Reconcile(), has_only_a_new_savepoint),
    "retire": Scenario(running, Retire(), is_retired),
    "deploy after retiring": Scenario(retired, Deploy(pipeline=declared())),
}
# These do nothing to a slot that another does not.
_ALIKE = (
    *("add a column", "backfill in slices", "backfill of differences"),
    *("rollback", "savepoint and disposal", "scheduled savepoint"),
)
POSTGRES_SCENARIOS = {
    **{name: scenario for name, scenario in SCENARIOS.items() if name not in _ALIKE},
    "bad deploy": replace(SCENARIOS["bad deploy"], leaves_unfinished=True),
    "resync without a slot": Scenario(without_its_slot, Resync(pipeline=declared())),
    "bad deploy that moves the slot": Scenario(
        running, SKIPS_CHANGES, runs_with(1), fails=True, leaves_unfinished=True
    ),
    "bad deploy of another table": Scenario(
        running,
        Deploy(pipeline=declared(["items", "orders"], parallelism=BAD_PARALLELISM)),
        runs_with(1),
        fails=True,
        leaves_unfinished=True,
    ),
}
