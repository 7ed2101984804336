"""Turns a request into an operation. Whatever can fail without touching the stream is tried before it opens."""

from __future__ import annotations

from typing import assert_never

from airflow_provider_flinkcdc.lifecycle import upgrade
from airflow_provider_flinkcdc.lifecycle.requests.adopt import adopt
from airflow_provider_flinkcdc.lifecycle.requests.backfill import backfill, repair
from airflow_provider_flinkcdc.lifecycle.requests.deploy import deploy, roll_back
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener, Opening
from airflow_provider_flinkcdc.lifecycle.requests.reconcile import reconcile, resume
from airflow_provider_flinkcdc.lifecycle.requests.stop import retire, savepoint, stop
from airflow_provider_flinkcdc.model.requests import (
    Adopt,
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
from airflow_provider_flinkcdc.pipelines.plans import PlanOptions


def open_request(opener: Opener) -> Opening:
    request = opener.request
    if isinstance(request, Rollback | Backfill | Repair):
        upgrade.require_done(opener.state, opener.definition)
    match request:
        case Deploy():
            return deploy(opener, request.pipeline, PlanOptions(restart=request.restart), request.expect)
        case Resync():
            return deploy(opener, request.pipeline, PlanOptions(resync=True, sinks_are_empty=request.sinks_are_empty))
        case Adopt():
            return adopt(opener, request)
        case Rollback():
            return roll_back(opener, request)
        case Stop():
            return Opening(stop(opener))
        case Resume():
            return Opening(resume(opener))
        case Retire():
            return Opening(retire(opener))
        case Savepoint():
            return Opening(savepoint(opener))
        case Reconcile():
            return reconcile(opener, request)
        case Backfill():
            return Opening(backfill(opener, request))
        case Repair():
            return Opening(repair(opener, request))
        case _:
            assert_never(request)
