"""Picks the moment of a kill: by an operation's course in the ledger, or by a copy's rows in the target."""

import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from tests.chaos import data
from tests.chaos.callers import PATIENCE
from tests.chaos.rounds import Round, Shape
from tests.support.stack import ScratchDatabase
from tests.support.waiting import wait_until

PREPARE = "prepare"
"""The caller has connected to the ledger, and has not opened its operation yet. A repair's first check is in here."""
_LATEST_SHARE = 0.8
"""Of a copy. Later, it could end between the look and the kill."""


@dataclass(frozen=True)
class Duration:
    preparing: float
    driven: float


class CopyWatch(AbstractContextManager):
    """Follows a first copy."""

    def __init__(self, target: ScratchDatabase, shape: Shape) -> None:
        self._target, self._shape = target, shape
        self._copied = 0.0

    def __exit__(self, *_: object) -> None:
        pass

    def phase(self) -> str | None:
        """As of the moment, since the victim may be the target."""
        return "copy" if self._copied < 1 else None

    def reaches_moment(self, round_: Round, _: Duration | None, has_ended: Callable[[], bool]) -> bool:
        def is_due() -> bool:
            self._copied = data.share_copied(self._target, self._shape)
            return self._copied > round_.share * _LATEST_SHARE

        wait_until(lambda: is_due() or has_ended(), timeout=PATIENCE, what="the copy")
        return self._copied < 1 and not has_ended()

    def duration(self) -> None:
        """A copy needs no measuring."""


class Watch(AbstractContextManager):
    """Follows the next operation, so make it before the caller starts."""

    def __init__(self, ledger: ScratchDatabase) -> None:
        self._connection = ledger.connect()
        ((self._earlier,),) = self._rows("SELECT MAX(id) FROM flinkcdc_operations")
        self._connected_at: float | None = None
        self._driven_at: float | None = None
        self._closed_at: float | None = None

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def phase(self) -> str | None:
        """None unless the operation is under way."""
        now = time.monotonic()
        operations = self._rows(
            f"SELECT body, touched_at > started_at, finished_at FROM flinkcdc_operations WHERE id > {self._earlier}"
        )
        callers = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND id > CONNECTION_ID()"
        if not self._connected_at and (operations or self._rows(callers)):
            self._connected_at = now
        if not operations:
            return PREPARE if self._connected_at else None
        body, driven, finished = operations[-1]
        if driven:
            self._driven_at = self._driven_at or now
        if finished:
            self._closed_at = self._closed_at or now
            return None
        return json.loads(body)["phase"]["name"]

    def reaches_moment(self, round_: Round, usual: Duration | None, has_ended: Callable[[], bool]) -> bool:
        """Returns at the round's moment, or with False once the operation is over."""
        started = asked_at = time.monotonic()
        while True:
            phase, now = self.phase(), time.monotonic()
            if phase and (phase == round_.phase if round_.phase else usual and self._is_due(round_, usual, now)):
                return True
            if self._closed_at:
                return False
            if now - asked_at > 2:
                asked_at = now
                if has_ended():
                    return False
            assert now - started < PATIENCE, f"Nothing was killed, and the operation is at `{phase}` after {PATIENCE} s"
            time.sleep(0.04)

    def duration(self) -> Duration:
        assert self._driven_at, "The caller ended without an operation, although there was work to do"
        return Duration(self._driven_at - self._connected_at, (self._closed_at or time.monotonic()) - self._driven_at)

    def _is_due(self, round_: Round, usual: Duration, now: float) -> bool:
        # The triggerer comes in only once the task has deferred.
        preparing = 0 if round_.victim == "triggerer" else usual.preparing
        moment = round_.share * (preparing + usual.driven)
        # Each part is timed from its own start, so that a slow first part does not keep kills from the second.
        since, delay = (self._connected_at, moment) if moment < preparing else (self._driven_at, moment - preparing)
        return since is not None and now - since >= delay

    def _rows(self, query: str) -> tuple[tuple, ...]:
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()
