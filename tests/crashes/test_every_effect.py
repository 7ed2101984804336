"""Every fault at every side effect of every operation, followed by `reconcile` or by the same request again.

A clean run lists an operation's side effects, and saves the world before and after each. That is all that `kill -9`
leaves, so a crash goes on from there. For the other faults the operation runs again.

The two ways to recover take turns. All the cases take a quarter of an hour, so only a seeded share is not `slow`.
"""

import random
from dataclasses import dataclass
from itertools import product

import pytest

from airflow_provider_flinkcdc.model.errors import FlinkCdcError, OperationFailed
from airflow_provider_flinkcdc.model.requests import Reconcile, Rollback, Savepoint, Stop
from tests.crashes.faults import FAULTS, LEASE_EXPIRY, Caller, aftermath, struck
from tests.crashes.scenarios import SCENARIOS

QUICK_SHARE = 0.02


@dataclass(frozen=True)
class Case:
    fault: str
    at: int
    recovery: str


class Rehearsal:
    """An operation's clean run."""

    def __init__(self, world, scenario):
        self.world, self.scenario = world, scenario
        scenario.arrange(world)
        world.story.clear()
        self._earlier = len(world.history().operations)
        self._was_stopped = not world.cluster.live_jobs() and world.ledger_row()[1]["wanted"] == "stopped"
        self._beginning, self._moments = world.save(), {}
        caller = Caller(lambda when, number, _: self._moments.update({(when, number): world.save()}))
        self._assert_as_meant(world.run(scenario.request, caller))
        self._assert_done()
        self.effects = caller.effects

    def cases(self):
        for (at, effect), (number, name) in product(enumerate(self.effects), enumerate(FAULTS)):
            # A statement that the server rejects, such as preflight's probe of a privilege, has no `after`.
            if FAULTS[name].can_strike(effect) and (FAULTS[name].when, at) in self._moments:
                yield Case(name, at, ("retry", "reconcile")[(at + number) % 2])

    def try_case(self, case):
        world, fault = self.world, FAULTS[case.fault]
        recovery = self.scenario.request if case.recovery == "retry" else Reconcile()
        if fault.kills:
            world.restore(self._moments[fault.when, case.at])
            aftermath(world, fault)
        else:
            world.restore(self._beginning)
            caller = struck(world, fault, case.at, rival=lambda: world.run(recovery))
            world.run(self.scenario.request, caller)
            assert caller.effects[: case.at + 1] == self.effects[: case.at + 1]
            world.pass_time(LEASE_EXPIRY)
        outcome = world.run(recovery)
        if fault.restarts_jobmanager:
            self._follow_up(recovery, outcome)
        if case.recovery == "reconcile":
            assert not isinstance(outcome, FlinkCdcError) or self._ended_as_meant(outcome), outcome
            return self._assert_reconciled(fault)
        if fault.may_fail and not self._ended_as_meant(outcome):
            world.succeed(Reconcile())
            outcome = world.run(recovery)
        self._assert_as_meant(outcome)
        return self._assert_done()

    def _follow_up(self, request, outcome):
        """The next run of the watch DAG, where that has work which the request rightly left."""
        if isinstance(outcome, FlinkCdcError):
            return
        if isinstance(request, Savepoint) or (isinstance(request, Rollback) and not outcome.changed):
            self.world.succeed(Reconcile())
        elif isinstance(self.scenario.request, Reconcile):
            # Bringing the stream back comes before a savepoint that is due.
            self.world.assert_converged()
            self.world.succeed(Reconcile())

    def _assert_reconciled(self, fault):
        """An operation that was recorded is carried out, or says that it failed. One that was not has done nothing."""
        operations = self.world.history().operations[::-1][self._earlier :]
        own = [report for report in operations if report.kind == type(self.scenario.request).__name__.lower()]
        if own and own[0].state == "failed" and not self.scenario.fails:
            assert fault.may_fail, own[0].message
            stopped = self.world.ledger_row()[1]["wanted"] == "stopped"
            assert self._was_stopped or not stopped
            self.world.assert_converged(stopped=stopped, damaged=self.scenario.mends)
        elif own:
            self._assert_done()
        else:
            self.world.assert_converged(stopped=self._was_stopped, damaged=self.scenario.mends)

    def _ended_as_meant(self, outcome):
        if self.scenario.fails:
            return isinstance(outcome, OperationFailed) and "This revision is bad" in str(outcome)
        return not isinstance(outcome, FlinkCdcError)

    def _assert_as_meant(self, outcome):
        assert self._ended_as_meant(outcome), outcome

    def _assert_done(self):
        self.world.assert_converged(stopped=isinstance(self.scenario.request, Stop))
        assert self.scenario.is_done(self.world)


@pytest.mark.timeout(3 * 3600)
@pytest.mark.parametrize("share", [QUICK_SHARE, pytest.param(1, marks=pytest.mark.slow)], ids=["some", "all"])
@pytest.mark.parametrize("operation", SCENARIOS)
def test_whatever_strikes_at_whichever_side_effect_the_pipeline_converges(world, operation, share):
    rehearsal = Rehearsal(world, SCENARIOS[operation])
    cases = list(rehearsal.cases())
    cases = random.Random(operation).sample(cases, round(len(cases) * share))
    assert {effect.server for effect in rehearsal.effects} >= {"flink", "ledger"}

    failures = []
    for case in cases:
        try:
            rehearsal.try_case(case)
        except (AssertionError, FlinkCdcError) as failure:
            summary = f"{case} at `{rehearsal.effects[case.at]}`: {failure}"
            failures.append(summary.splitlines()[0])
            print(summary, *world.story, "", sep="\n    ", flush=True)

    print(f"{operation}: {len(rehearsal.effects)} side effects, {len(cases)} cases, {len(failures)} failed")
    assert not failures, "\n".join(failures)
