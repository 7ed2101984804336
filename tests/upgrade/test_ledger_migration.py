"""A ledger that release 0.1.0 wrote opens whole, with an operation in any phase, on each engine that can hold it."""

import json
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.fleet import read_fleet
from airflow_provider_flinkcdc.ledger.journal import Journal
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.operation import Handover, Load
from airflow_provider_flinkcdc.ledger.phases import (
    AlterPhase,
    Ddl,
    DisposePhase,
    Done,
    FinishPhase,
    SavepointPhase,
    SlicePhase,
    StartPhase,
    StopPhase,
    UndoPhase,
    VerifyPhase,
    WorkPhase,
)
from airflow_provider_flinkcdc.ledger.refusals import Refusal, Refusals
from airflow_provider_flinkcdc.ledger.state import EarlierJob, PipelineState, TableState
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.work import Batch, Differences, PausedSweep, Retirement, Rewrites
from airflow_provider_flinkcdc.model.results import RestorePoint
from tests.support.earlier_release import run_release

FILL = """
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import *
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table

source = Table(name="t", columns=[Column(name="é🛑", type="int", full_type="int")])
table = MirroredTable(source=source, target="t", key=["é🛑"])
keys = dict(table="t", after=None, through=["9"], rows=9)
connections = dict(flink_conn_id="flink", source_conn_id="source", target_conn_id="target")
mirror = Mirror(name="m", tables=[table], checkpoint_dir="/c", savepoint_dir="/s", marker_generation=2, **connections)
point = dict(path="found", kind="checkpoint", job_id="old", revision=1, taken_at=0)
bookmark = dict(tables=["t"], revision=1, load=1, to_copy=["t"], moved_at=0)
slicing = dict(began_at=0, slice_rows=5, differing={"t": [["1"]]}, once_mended=bookmark)
rewrite = dict(source_conn_id="source", target_conn_id="target", table=table, keys=[["1"]])
state = PipelineState(
    wanted="running", revision=1, job_id="old", job_ended=False, load=1, steady_as_of=17.5, retired=["older"],
    unswept=["s", "t"], mended_through=["7"], unfilled=["t"], inexact=["floats"], inexact_in_a_snapshot=["floats"],
    reshaped=["t"], inherited=["theirs"],
)
operations = {
    "alter": dict(ddl=[dict(side="target", sql="CREATE")], load=dict(tables=["t"], unswept=["t"]), resume=True),
    "savepoint": dict(trigger_id="asked", since=5),
    "slice": dict(backfilling="unfilled", slicing=slicing, caught_up=True, work=dict(mend=True)),
    "stop": dict(cancelling=True, was_failing=True, searched=True, found=point, work=dict(rewrites=[rewrite])),
    "work": dict(batch_id="batch", job_seen=True, work=dict(ranges=[keys])),
    "start": dict(rejections=["no"], traits=dict(refills=False), work=dict(release=True), outcome="Freed."),
    "verify": dict(steady_as_of=3, trigger_id="asked", going_back=True, cancelling=True, stopped_at=1),
    "undo": dict(state_is_useless=True, failure="It failed.", marking_log=True),
    "sweep": dict(rows_removed=4, work=dict(sweep=True), keep_savepoints=2),
    "dispose": dict(outcome="Done."),
    "done": dict(message="Ended."),
}
store = Store(AirflowConnections().database("flinkcdc_ledger"))
for phase, fields in operations.items():
    ledger = Ledger(store, phase)
    ledger.enrol()
    operation = Operation(kind="deploy", caller="0.1.0", request="digest", goal="", phase=phase, revision=1, **fields)
    revision = Revision(number=1, definition=mirror, fingerprint="")
    number = ledger.open_operation(ledger.read(), state, operation, revision)
    with ledger.lease(number) as lease:
        lease.save(state, operation)
Ledger(store, "undeployed").enrol()
"""
PHASES = {
    "alter": AlterPhase(ddl=[Ddl(side="target", sql="CREATE")]),
    "savepoint": SavepointPhase(trigger_id="asked", since=5),
    "slice": SlicePhase(caught_up=True),
    "stop": StopPhase(
        cancelling=True,
        was_failing=True,
        searched=True,
        found=RestorePoint(path="found", kind="checkpoint", job_id="old", revision=1, taken_at=0),
    ),
    "work": WorkPhase(batch_id="batch", batch_seen=True),
    "start": StartPhase(rejections=["no"]),
    "verify": VerifyPhase(steady_as_of=3, trigger_id="asked"),
    "undo": UndoPhase(state_is_useless=True),
    "sweep": FinishPhase(),
    "dispose": DisposePhase(outcome="Done."),
    "done": Done(),
}


@pytest.mark.parametrize(
    "engine", ["mysql", *(pytest.param(e, marks=pytest.mark.slow) for e in ("sqlite", "postgres"))]
)
def test_each_phase_and_each_tables_state_is_carried_over(engine, make_database, tmp_path, monkeypatch):
    sqlite = json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "ledger.db")})
    monkeypatch.setenv(
        "AIRFLOW_CONN_FLINKCDC_LEDGER", sqlite if engine == "sqlite" else make_database(engine).airflow_json
    )
    run_release("none", FILL)

    with closing(Store(AirflowConnections().database("flinkcdc_ledger"))) as store:
        found = {name: Journal(store, name).operations()[0].operation for name in PHASES}
        state, undeployed = (Ledger(store, name).read().state for name in ("stop", "undeployed"))
        definition, fleet = Ledger(store, "stop").revision(1).definition, read_fleet(store)
        Refusals(store, "stop").record(refusal := Refusal(verb="backfill", caller="é🛑", reason="No."))
        assert read_fleet(store).overview("stop").refusal.refusal == refusal

    assert {name: operation.phase for name, operation in found.items()} == PHASES
    assert {name: type(each.work) for name, each in found.items() if each.work} == {
        "slice": Differences, "stop": Rewrites, "work": Batch, "start": Retirement, "sweep": PausedSweep
    }  # fmt: skip
    assert found["alter"].handover == Handover(resume=True, load=Load(tables=["t"], to_sweep=["t"]))
    assert (found["slice"].backfilling, found["slice"].backfill.once_repaired.to_copy) == ("needed", ("t",))
    assert (found["start"].traits.backfills, found["sweep"].rules.keep_savepoints) == (False, 2)
    assert (found["verify"].handover.going_back, found["undo"].handover.marking_log) == (True, True)
    assert (found["sweep"].tally.rows_removed, found["undo"].failure) == (4, "It failed.")
    assert {operation.request for operation in found.values()} == {""}

    assert (state.to_backfill, set(state.to_sweep), state.inherited) == (("t", "floats"), {"s", "t"}, ("theirs",))
    assert state.table("s") == TableState(needs_sweep=True, swept_through=["7"])
    assert state.table("t") == TableState(needs_sweep=True, needs_backfill=True, is_reshaped=True)
    assert (state.earlier_job, state.ended_jobs) == (EarlierJob(inexact=["floats"]), ("older",))
    assert (undeployed, definition.table("t").key) == (PipelineState(), ("é🛑",))
    assert all(each.is_readable for each in fleet.pipelines.values())
    assert fleet.overview("stop").source_conn_id == "source"
    with pytest.raises(AssertionError, match="The ledger has format 0003"):
        run_release("stop", "control.history()")
