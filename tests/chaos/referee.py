"""Plays a round: ask for an operation, kill, recover as a user would, and judge what is left."""

import os
import random
import time
import traceback
from dataclasses import dataclass, field, replace
from unittest.mock import patch

from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from tests.chaos import data
from tests.chaos.aim import CopyWatch, Duration, Watch
from tests.chaos.arena import Arena
from tests.chaos.callers import PATIENCE, AirflowTask, CommandLine, Options
from tests.chaos.rounds import IN_AIRFLOW, Round, Shape
from tests.support.waiting import wait_until

_AIMS = 5
_RERUNS = 3
_SLICED = {"max_pause": 8, "max_rows_per_second": 400}


@dataclass
class Result:
    round: Round
    phase: str | None = None
    """Where the kill landed. None only in a round that failed before that."""
    calls: list[str] = field(default_factory=list)
    """How each command or task ended, from the one that was under way at the kill."""
    seconds_to_converge: float | None = None
    fault: str | None = None


class Referee:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._durations: dict[tuple[str, str], Duration | None] = {}
        self._log = arena.directory / "commands.log"
        self._calls: list[str] = []
        self._writes = random.Random()

    def play(self, round_: Round) -> Result:
        arena, result = self._arena, Result(round_)
        folder = arena.directory / f"round-{round_.number}"
        folder.mkdir(exist_ok=True)
        self._log = folder / "commands.log"
        self._writes.seed(round_.seed)
        try:
            for misses in range(_AIMS):
                if round_.operation == "copy":
                    arena.wipe()
                else:
                    self.set_up(round_.before)
                # The first miss measures the operation. After a second, the moment was too close to its end.
                self._attempt(replace(round_, share=round_.share * 0.8 ** max(misses - 1, 0)), result)
                if result.phase:
                    return result
            raise AssertionError(f"No kill landed within the operation in {_AIMS} attempts")
        except Exception as error:
            result.fault = str(error) if isinstance(error, AssertionError) else repr(error)
            (folder / "fault.txt").write_text(f"{round_}\n{time.ctime()}\n\n{traceback.format_exc()}")
            arena.save_ledger(folder / "ledger.json")
            arena.end_airflow()
            arena.shape = None
            return result

    def set_up(self, shape: Shape) -> None:
        arena = self._arena
        if arena.shape is None:
            arena.wipe()
        if arena.shape != shape:
            arena.declare(shape)
            self.must("deploy")
            self.judge(shape)

    def must(self, verb: str) -> None:
        command = CommandLine(self._arena, self._log, verb)
        assert command.succeeds(), str(command)

    def judge(self, shape: Shape) -> None:
        """With the source at rest."""
        arena = self._arena
        # In this process, which spares each round the start of one more.
        with patch.dict(os.environ, arena.connections), Control(arena.name, AirflowConnections(), "chaos") as control:
            control.wait(timeout=PATIENCE)
        self._assert_equal(shape, "TRUE", "`wait` succeeded")
        jobs = arena.live_jobs()
        assert [(job["name"], job["state"]) for job in jobs] == [(arena.name, "RUNNING")], f"The live jobs are {jobs}"
        interval = arena.ask_flink(f"/jobs/{jobs[0]['jid']}/checkpoints/config")["interval"] / 1000
        assert interval == shape.checkpoint_interval, f"The job is not of this revision: its interval is {interval} s"
        left_open = arena.ledger.rows("SELECT body FROM flinkcdc_operations WHERE finished_at IS NULL")
        assert not left_open, f"An operation is still open: {left_open}"
        if arena.source.engine == "postgres":
            slots = arena.source.rows("SELECT slot_name, active FROM pg_replication_slots")
            assert [active for _, active in slots] == [True], f"The slots are {slots}"
        arena.shape = shape

    def _attempt(self, round_: Round, result: Result) -> None:
        """An attempt whose kill comes too late is judged all the same."""
        arena, chance, kind = self._arena, random.Random(round_.seed), (round_.operation, round_.variant)
        result.calls = self._calls = []
        options = self._give_cause(round_, chance)
        if round_.victim in IN_AIRFLOW:
            arena.airflow()
        # A backfill would bring a row that the stream has lost.
        spared = min(data.mirrored(round_.before), key=lambda table: table in options.get("tables", ()))
        with data.single_rows(arena.source, spared) if round_.quiet else data.writes(arena.source, self._writes):
            with CopyWatch(arena.target, round_.after) if round_.operation == "copy" else Watch(arena.ledger) as watch:
                caller = self._call(round_, options)
                try:
                    due = watch.reaches_moment(round_, self._durations.get(kind), caller.has_ended)
                except BaseException:
                    caller.kill()
                    raise
                killed_at = time.monotonic()
                if due:
                    result.phase = watch.phase() if self._kill(round_.victim, caller) else None
                    self._restart(round_.victim)
                    if round_.quiet:
                        arena.source.run(data.single_row(spared))
                else:
                    assert caller.succeeds(), f"Nothing was killed, and yet {caller}"
                    self._durations[kind] = watch.duration()
            self._recover(round_, options, caller, chance)
        self.judge(round_.after)
        result.seconds_to_converge = time.monotonic() - killed_at if result.phase else None

    def _give_cause(self, round_: Round, chance: random.Random) -> Options:
        """Edits the declaration or damages the target, and returns the options of the operation that this calls for."""
        arena, tables = self._arena, list(data.mirrored(round_.before))
        if round_.operation == "copy":
            arena.declare(round_.after)
            return {}
        if round_.operation == "redeploy":
            has_note = arena.target.rows("SHOW COLUMNS FROM orders LIKE 'note'")
            if round_.variant == "add column" and chance.random() < 0.5 and has_note:
                arena.target.run("ALTER TABLE orders DROP COLUMN note")
            arena.declare(round_.after)
            return {}
        tables = chance.sample(tables, 1 if round_.variant == "sliced" else 2)
        data.plant_damage(arena.target, tables, chance)
        assert data.differences(arena.source, arena.target, round_.before, data.QUIET), "The damage does not show"
        if round_.operation == "repair":
            return {"full": True, "repair": True}
        return {"tables": tables} | (_SLICED if round_.variant == "sliced" else {})

    def _call(self, round_: Round, options: Options) -> CommandLine | AirflowTask:
        if round_.victim in IN_AIRFLOW:
            # Whichever process is to be killed drives the operation.
            return AirflowTask(self._arena, round_.operation, {**options, "deferrable": round_.victim == "triggerer"})
        return CommandLine(self._arena, self._log, round_.operation, options)

    def _kill(self, victim: str, caller: CommandLine | AirflowTask) -> bool:
        if victim in ("cli", "task"):
            return caller.kill()
        if victim == "replication":
            # While the stream is stopped there is none, so the next one is cut.
            cut = self._arena.postgres.cut_replication
            wait_until(lambda: cut() or caller.has_ended(), timeout=PATIENCE, what="a replication connection")
            return not caller.has_ended()
        running = not caller.has_ended() if isinstance(caller, CommandLine) else True
        self._server(victim).kill()
        return running

    def _restart(self, victim: str) -> None:
        if victim not in ("cli", "task", "replication"):
            self._server(victim).start()

    def _server(self, victim: str):
        if victim == "triggerer":
            return self._arena.airflow().triggerer
        return self._arena.postgres if victim == "source" else self._arena.servers[victim]

    def _recover(
        self, round_: Round, options: Options, caller: CommandLine | AirflowTask, chance: random.Random
    ) -> None:
        arena, reruns = self._arena, 0
        while not self._succeeds(caller):
            assert reruns < _RERUNS, f"It still fails after {reruns} reruns. {caller}"
            if reruns or chance.random() < 0.3:
                self._succeeds(CommandLine(arena, self._log, "reconcile"))
            caller, reruns = self._call(round_, options), reruns + 1
        if round_.operation != "redeploy":
            self._assert_equal(round_.after, data.QUIET, f"The {round_.operation} succeeded")
        # The job may have been lost just after the operation's last look at it. No other success needs any help.
        if round_.victim == "jobmanager" and not reruns and not arena.live_jobs():
            self._succeeds(CommandLine(arena, self._log, "reconcile"))

    def _succeeds(self, caller: CommandLine | AirflowTask) -> bool:
        succeeded = caller.succeeds()
        self._calls.append(caller.outcome)
        return succeeded

    def _assert_equal(self, shape: Shape, where: str, claim: str) -> None:
        found = data.differences(self._arena.source, self._arena.target, shape, where)
        assert not found, f"{claim}, but the tables differ in {len(found)} places: {'; '.join(found[:6])}"
