"""Deadlines, kills and triggerer restarts, in the middle of a backfill."""

import asyncio
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pkgutil import resolve_name

import pytest

from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.operation import Origin
from airflow_provider_flinkcdc.model.errors import PipelineBusy
from airflow_provider_flinkcdc.model.requests import Backfill
from airflow_provider_flinkcdc.operators import FlinkCdcBackfillOperator, FlinkCdcReconcileOperator
from airflow_provider_flinkcdc.sensors import FlinkCdcCaughtUpSensor
from airflow_provider_flinkcdc.triggers.operation import OperationTrigger
from tests.support.blocked_batch import batch_blocked
from tests.support.clusters import fake_in_ci
from tests.support.waiting import wait_until

pytestmark = fake_in_ci


@pytest.fixture
def blocked(store, cluster):
    return lambda: batch_blocked(store.target.connect(), cluster, store.pipeline.name)


def assert_streaming(store):
    store.source.run("UPDATE items SET note = UUID() WHERE id = 2")
    wait_until(lambda: not store.unequal_ids("items"), what="the stream to carry a change")
    assert len(store.live_jobs()) == 1


def backfill_trigger(store):
    with store.control("a task") as control:
        report = control.begin(Backfill(tables=["orders"]))
        # As the task does when the trigger wakes it.
        wait_until(lambda: control.advance(report.id).message.startswith("Choosing"))
    shared = {"pipeline": store.pipeline.name, "caller": "a task", "deadline": time.time() + 300, "interval": 0.3}
    return OperationTrigger(operation_id=report.id, **shared)


async def interrupt_once_stopped(store, trigger, *, by_user):
    """As the triggerer ends a trigger: it cancels it, calls `on_kill` only for a user's act, and cleans up."""
    (stream,) = store.live_jobs()
    running = asyncio.ensure_future(anext(trigger.run()))
    await asyncio.to_thread(wait_until, lambda: stream not in store.live_jobs())
    running.cancel()
    if by_user:
        with suppress(TimeoutError):
            await asyncio.wait_for(trigger.on_kill(), timeout=1)
    await trigger.cleanup()


def test_airflows_own_timeout_in_the_worker_sees_the_stream_resume(store, blocked, run_task):
    limit = {"execution_timeout": timedelta(seconds=16), "deferrable": False}
    with blocked():
        run = run_task(FlinkCdcBackfillOperator, pipeline=store.pipeline, tables="orders", retries=0, **limit)

    assert (run.state, store.operations()[0].state) == ("failed", "failed")
    assert_streaming(store)


def test_at_its_deadline_a_task_sees_the_stream_resume_and_then_fails(store, blocked, run_task):
    with blocked():
        run = run_task(FlinkCdcBackfillOperator, pipeline=store.pipeline, tables="orders", timeout=12, retries=0)

    assert run.state == "failed"
    assert "ran out of time" in run.errors["task"]
    assert store.live_jobs()[0] in run.xcoms["task", "_link_FlinkJobLink"]
    assert_streaming(store)


def test_killing_a_deferred_task_aborts_its_operation_and_resumes_the_stream(store, blocked):
    async def triggerer():
        await interrupt_once_stopped(store, backfill_trigger(store), by_user=True)
        await asyncio.to_thread(wait_until, lambda: store.operations()[0].state != "open")

    with blocked():
        asyncio.run(triggerer())

    assert store.operations()[0].state == "failed"
    assert "killed" in store.operations()[0].message
    assert_streaming(store)


def test_a_retry_joins_its_operation_and_a_cleared_task_aborts_it_first(store):
    def begin(clearing):
        with Control(store.pipeline.name, AirflowConnections(), "a task", Origin(clearing=clearing)) as control:
            return control.begin(Backfill(tables=["orders"]))

    first = begin(0)
    assert begin(0).id == first.id
    with pytest.raises(PipelineBusy):
        begin(1)

    with store.control() as control:
        wait_until(lambda: control.advance(first.id).state != "open")
    assert "killed" in store.operations()[0].message


def test_killing_a_task_in_the_worker_aborts_its_operation(store, blocked, run_task):
    (stream,) = store.live_jobs()

    def kill_once_stopped():
        wait_until(lambda: stream not in store.live_jobs())
        os.kill(os.getpid(), signal.SIGTERM)

    with blocked(), ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_once_stopped)
        run = run_task(FlinkCdcBackfillOperator, pipeline=store.pipeline, deferrable=False, retries=0)

    killing.result()
    assert "killed" in run.errors["task"]
    assert_streaming(store)


def test_a_sensor_defers_and_does_not_pass_while_a_change_is_held_up(store, blocked, run_task, caplog):
    with blocked():
        store.source.run("UPDATE orders SET note = UUID() WHERE id = 1")
        run = run_task(FlinkCdcCaughtUpSensor, pipeline=store.pipeline, timeout=18)

    assert "running trigger in line" in caplog.text
    assert (run.state, run.tries) == ("failed", {"task": 1})
    assert "ran out of time" in run.errors["task"]


def test_a_triggerer_restart_is_no_kill_and_does_not_move_the_deadline(store):
    store.target.run("DELETE FROM orders WHERE id = 9")
    first = backfill_trigger(store)
    asyncio.run(interrupt_once_stopped(store, first, by_user=False))
    classpath, arguments = first.serialize()

    second = resolve_name(classpath)(**arguments)

    assert second.deadline == first.deadline
    assert second.wait()["report"]["state"] == "succeeded"
    assert store.unequal_ids() == set()


@pytest.mark.parametrize(
    ("operator", "state"), [(FlinkCdcReconcileOperator, "success"), (FlinkCdcBackfillOperator, "failed")]
)
def test_a_task_that_gets_no_turn_never_aborts_the_holder(store, blocked, run_task, operator, state):
    store.target.run("DELETE FROM orders WHERE id = 9")
    holder = backfill_trigger(store)

    with blocked():
        run = run_task(operator, pipeline=store.pipeline, timeout=1, retries=0)

    assert run.state == state
    assert holder.wait()["report"]["state"] == "succeeded"
    assert store.unequal_ids() == set()
