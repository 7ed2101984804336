"""What can go wrong at one side effect of a caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tests.crashes.boundaries import BadGateway, Disconnected, Killed
from tests.fake_flink.cluster import ENDED_JOB_SECONDS, TRIGGER_SECONDS

LEASE_EXPIRY = 12


@dataclass(frozen=True)
class Fault:
    when: Literal["before", "after"]
    raises: type[BaseException] | None = None
    silence: float = 0
    """For how long nobody drives the operation afterwards."""
    restarts_jobmanager: bool = False
    restarts_jobs: bool = False
    aborts: bool = False
    """As when its Airflow task is killed, or runs out of time."""
    stalls: bool = False
    """The caller freezes until its lease has expired and another caller has finished. Then it goes on."""
    may_fail: bool = False
    """The operation may end as failed, as long as it says so."""
    only_flink: bool = False

    @property
    def kills(self):
        return self.raises is Killed

    def can_strike(self, effect):
        """Around an effect that does not last, only the faults of the caller's own connection differ."""
        if self.only_flink and effect.server != "flink":
            return False
        return effect.lasts or not (self.kills or self.may_fail)


FAULTS = {
    "crash before": Fault("before", Killed, LEASE_EXPIRY),
    "crash after": Fault("after", Killed, LEASE_EXPIRY),
    "lost reply": Fault("after", Disconnected),
    "error without effect": Fault("before", BadGateway),
    "error with effect": Fault("after", BadGateway, only_flink=True),
    "crash until triggers expire": Fault("after", Killed, TRIGGER_SECONDS + 60),
    "crash until ended jobs are forgotten": Fault("after", Killed, ENDED_JOB_SECONDS + 60, may_fail=True),
    "JobManager restart": Fault("before", restarts_jobmanager=True, may_fail=True),
    "crash and JobManager restart": Fault("after", Killed, LEASE_EXPIRY, restarts_jobmanager=True, may_fail=True),
    "stall": Fault("before", silence=LEASE_EXPIRY, stalls=True),
    "task failure": Fault("before", restarts_jobs=True, may_fail=True),
    "abort": Fault("before", aborts=True, may_fail=True),
}


class Caller:
    """One process. Counts its side effects, and tells `watch(when, number, effect)` of each."""

    def __init__(self, watch: Callable | None = None):
        self._watch = watch or (lambda *_: None)
        self.effects = []
        self.is_dead = False
        self.is_late = False
        """It has just woken from a stall, and nothing can hold back the effect that it was about to have."""

    def breathe(self):
        if self.is_dead:
            raise Killed

    def before(self, effect):
        self.is_late = False
        self.effects.append(effect)
        self._tell("before")

    def after(self):
        self.is_late = False
        self._tell("after")

    def _tell(self, when):
        try:
            self._watch(when, len(self.effects) - 1, self.effects[-1])
        except Killed:
            self.is_dead = True
            raise


def aftermath(world, fault):
    world.pass_time(fault.silence)
    if fault.restarts_jobmanager:
        world.cluster.restart()
    if fault.restarts_jobs:
        world.fail_jobs()
    if fault.aborts:
        world.abort()


def struck(world, fault, at, rival):
    """A caller whom `fault` strikes at its effect number `at`. `rival` runs while it is stalled."""

    def watch(when, number, _):
        if (when, number) != (fault.when, at):
            return
        if fault.raises:
            raise fault.raises
        aftermath(world, fault)
        if fault.stalls:
            rival()
            caller.is_late = True

    caller = Caller(watch)
    return caller
