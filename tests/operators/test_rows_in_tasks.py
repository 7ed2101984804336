"""The triggerer serves every deferred task, so it moves no rows."""

import asyncio
import time

import pytest

from airflow_provider_flinkcdc.ledger.ledger import LEASE_SECONDS
from airflow_provider_flinkcdc.model.requests import Backfill, Repair
from airflow_provider_flinkcdc.operators import FlinkCdcBackfillOperator
from airflow_provider_flinkcdc.triggers.operation import OperationTrigger, TurnTrigger
from tests.support.clusters import fake_in_ci

pytestmark = fake_in_ci

REQUESTS = {
    "sweep": lambda store: Backfill(tables=["orders"]),
    "comparison": lambda store: Backfill(tables=["orders"], only_differences=True),
    "repair": lambda store: Repair(pipeline=store.pipeline, keys={"orders": [["9"], ["900"]]}),
}


def damaged_and_begun(store, request):
    store.target.run("DELETE FROM orders WHERE id = 9; INSERT INTO orders VALUES (900, 'stale')")
    with store.control("a task") as control:
        report = control.begin(REQUESTS[request](store))
    shared = {"pipeline": store.pipeline.name, "caller": "a task", "deadline": time.time() + 300, "interval": 0.1}
    return {"operation_id": report.id, **shared}


def in_the_triggerer(trigger):
    async def first_event():
        try:
            return (await anext(trigger.run())).payload
        finally:
            await trigger.cleanup()

    return asyncio.run(first_event())


@pytest.mark.parametrize("request_", REQUESTS)
def test_a_trigger_wakes_its_task_for_rows_before_it_stops_the_stream(store, request_):
    jobs, arguments = store.live_jobs(), damaged_and_begun(store, request_)

    event = in_the_triggerer(OperationTrigger(**arguments))

    assert (event["outcome"], event["is_own"]) == ("rows", True)
    assert (store.unequal_ids(), store.live_jobs()) == ({9, 900}, jobs)
    assert OperationTrigger(**arguments).wait_while_rows_move()["outcome"] in ("finished", "defer")
    assert OperationTrigger(**arguments).wait()["report"]["state"] == "succeeded"
    assert store.unequal_ids() == set()


@pytest.mark.slow
def test_a_task_that_waits_for_its_turn_is_woken_only_once_nobody_else_moves_those_rows(store):
    arguments, started = damaged_and_begun(store, "repair"), time.monotonic()

    event = in_the_triggerer(TurnTrigger(**arguments))

    assert (event["outcome"], event["is_own"], store.unequal_ids()) == ("rows", False, {9, 900})
    assert time.monotonic() - started >= LEASE_SECONDS
    assert TurnTrigger(**arguments).wait()["outcome"] == "free"
    assert store.unequal_ids() == set()


def test_a_task_defers_for_the_batch_job_between_its_rows_and_ends_on_a_right_target(store, run_task, caplog):
    store.target.run("DELETE FROM orders WHERE id = 9; INSERT INTO orders VALUES (900, 'stale')")

    run = run_task(FlinkCdcBackfillOperator, pipeline=store.pipeline, tables="orders")

    assert (run.state, run.tries, store.unequal_ids()) == ("success", {"task": 1}, set())
    assert caplog.text.count("running trigger in line") == 1
