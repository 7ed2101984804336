"""How the ledger names a request, and tells it from another."""

from __future__ import annotations

import hashlib

from airflow_provider_flinkcdc.model.requests import (
    Adopt,
    Backfill,
    Deploy,
    Reconcile,
    Repair,
    Request,
    Resync,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)
from airflow_provider_flinkcdc.model.results import Kind

KINDS: dict[type, Kind] = {
    Deploy: "deploy",
    Adopt: "adopt",
    Resync: "resync",
    Rollback: "rollback",
    Stop: "stop",
    Retire: "retire",
    Savepoint: "savepoint",
    Reconcile: "reconcile",
    Backfill: "backfill",
    Repair: "repair",
}


def digest(request: Request) -> str:
    return hashlib.sha256(f"{KINDS[type(request)]} {request.model_dump_json()}".encode()).hexdigest()
