"""Every fault at every side effect of every operation, followed by `reconcile` or by the same request again.

A clean run lists an operation's side effects, and saves the world before and after each. That is all that `kill -9`
leaves, so a crash goes on from there. For the other faults the operation runs again.

The two ways to recover take turns. All the cases take a quarter of an hour for each engine of the source, so only a
few, drawn by a seed, are not `slow`.
"""

import os
import random
from dataclasses import dataclass
from itertools import product

import pytest

from airflow_provider_flinkcdc.model.errors import FlinkCdcError, OperationFailed
from airflow_provider_flinkcdc.model.requests import Reconcile, Retire, Rollback, Savepoint, Stop
from tests.crashes.faults import FAULTS, LEASE_EXPIRY, Caller, aftermath, struck
from tests.crashes.scenarios import POSTGRES_SCENARIOS, SCENARIOS

QUICK_CASES = 4
SHARE = float(os.environ.get("FLINKCDC_CRASH_SHARE", 1))
MATRIX = {"mysql": SCENARIOS, "postgres": POSTGRES_SCENARIOS}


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
            if self.world.engine != "mysql" and not effect.lasts:
                # What happens to a lease or a session is the same for every source.
                continue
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
            # One that is given up once the job has ended leaves the stream stopped, as was asked.
            assert self._was_stopped or not stopped or isinstance(self.scenario.request, Retire)
            self.world.assert_converged(stopped=stopped, damaged=self.scenario.repairs)
        elif own:
            self._assert_done()
        else:
            self.world.assert_converged(stopped=self._was_stopped, damaged=self.scenario.repairs)

    def _ended_as_meant(self, outcome):
        if self.scenario.fails:
            return isinstance(outcome, OperationFailed) and "This revision is bad" in str(outcome)
        return not isinstance(outcome, FlinkCdcError)

    def _assert_as_meant(self, outcome):
        assert self._ended_as_meant(outcome), outcome

    def _assert_done(self):
        if (
            self.scenario.leaves_unfinished
            and "may still hold wrong rows" in self.world.history().operations[0].message
        ):
            self.world.succeed(Reconcile())
        self.world.assert_converged(stopped=isinstance(self.scenario.request, Stop | Retire))
        assert self.scenario.is_done(self.world)


@pytest.mark.timeout(3 * 3600)
@pytest.mark.parametrize("extent", ["some", pytest.param("all", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("engine", "operation"), [(engine, name) for engine in MATRIX for name in MATRIX[engine]])
def test_whatever_strikes_at_whichever_side_effect_the_pipeline_converges(new_world_of, engine, operation, extent):
    world = new_world_of(engine)
    rehearsal = Rehearsal(world, MATRIX[engine][operation])
    cases = list(rehearsal.cases())
    cases = random.Random(f"{engine} {operation}").sample(
        cases, QUICK_CASES if extent == "some" else round(len(cases) * SHARE)
    )
    assert {effect.server for effect in rehearsal.effects} >= {"mysql" if operation == "repair" else "flink", "ledger"}

    failures = []
    for case in cases:
        try:
            rehearsal.try_case(case)
        except (AssertionError, FlinkCdcError) as failure:
            summary = f"{case} at `{rehearsal.effects[case.at]}`: {failure}"
            failures.append(summary.splitlines()[0])
            print(summary, *world.story, "", sep="\n    ", flush=True)

    print(f"{engine}, {operation}: {len(rehearsal.effects)} side effects, {len(cases)} cases, {len(failures)} failed")
    assert not failures, "\n".join(failures)
