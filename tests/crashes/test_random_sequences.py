"""Random sequences of verbs and faults. Whenever the dust is left to settle, the pipeline has converged."""

import os

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.requests import Backfill, Deploy, Reconcile, Resync, Rollback, Savepoint, Stop
from tests.crashes.faults import FAULTS, LEASE_EXPIRY, aftermath, struck
from tests.crashes.scenarios import REPAIR, SLICED, running
from tests.crashes.world import BAD_PARALLELISM, declared

SEQUENCES = int(os.environ.get("FLINKCDC_SEQUENCES", 8))
SETTINGS = {"on_new_column": "add", "keep_savepoints": 1, "savepoint_interval": 600}
VERBS = {
    "deploy": Deploy(pipeline=declared(**SETTINGS)),
    "deploy in parallel": Deploy(pipeline=declared(parallelism=2, **SETTINGS)),
    "deploy two tables": Deploy(pipeline=declared(["items", "orders"], **SETTINGS)),
    "deploy a bad revision": Deploy(pipeline=declared(["items", "orders"], parallelism=BAD_PARALLELISM, **SETTINGS)),
    "stop": Stop(),
    "savepoint": Savepoint(),
    "rollback": Rollback(),
    "backfill": Backfill(),
    "backfill in slices": SLICED,
    "repair": REPAIR,
    "resync": Resync(pipeline=declared(**SETTINGS)),
    "reconcile": Reconcile(),
}
verbs = st.sampled_from(list(VERBS))


class Pipeline(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world = world

    @initialize()
    def deploy(self):
        running(self.world, **SETTINGS)

    @rule(verb=verbs)
    def ask(self, verb):
        self.world.run(VERBS[verb])

    @rule(verb=verbs, fault=st.sampled_from(list(FAULTS)), at=st.integers(0, 24), rival=verbs, wait=st.booleans())
    def ask_and_be_struck(self, verb, fault, at, rival, wait):
        world, fault = self.world, FAULTS[fault]
        caller = struck(world, fault, at, rival=lambda: world.run(VERBS[rival]))
        world.run(VERBS[verb], caller)
        if caller.is_dead and wait:
            aftermath(world, fault)

    @rule(
        mishap=st.sampled_from(["restart", "die", "lose the JobManager", "add a column"]),
        then=st.sampled_from([1, 20, 700]),
    )
    def suffer(self, mishap, then):
        world = self.world
        if mishap == "lose the JobManager":
            world.cluster.restart()
        elif mishap != "add a column":
            world.fail_jobs(for_good=mishap == "die")
        elif not world.shop.has_colour:
            world.shop.add_colour()
        world.pass_time(then)

    @rule()
    def settle(self):
        world = self.world
        world.pass_time(LEASE_EXPIRY)
        if isinstance(world.run(Reconcile()), FlinkCdcError):
            # It took up an interrupted reconcile, which had failed already.
            world.succeed(Reconcile())
        stopped = world.ledger_row()[1]["wanted"] == "stopped"
        world.assert_converged(stopped=stopped)
        if stopped:
            ended = [report for report in world.history().operations if report.state == "succeeded"]
            assert next(r.kind for r in ended if r.kind in ("stop", "deploy", "resync", "rollback")) == "stop"
        else:
            assert world.stream.definition.parallelism != BAD_PARALLELISM

    @invariant()
    def nothing_forbidden_has_happened(self):
        assert not self.world.violations

    def teardown(self):
        try:
            self.settle()
        finally:
            print(*self.world.story, sep="\n")


@pytest.mark.timeout(600 + 10 * SEQUENCES)
@pytest.mark.parametrize("engine", ["mysql", pytest.param("postgres", marks=pytest.mark.slow)])
def test_after_any_sequence_of_verbs_and_faults_reconcile_leaves_one_job_or_none_on_purpose(new_world_of, engine):
    new_world_of(engine)
    # Shrinking would run for minutes, and a sequence is short enough to read.
    chosen = settings(max_examples=SEQUENCES, stateful_step_count=8, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Pipeline(new_world_of(engine)), settings=chosen)
