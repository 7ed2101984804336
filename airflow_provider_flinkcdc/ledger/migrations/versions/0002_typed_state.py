"""An operation becomes a header and a value for its phase, and a table's state one value.

It knows both formats by itself, so that no later change of the classes can alter what it does.
"""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Body = dict[str, Any]

_PAGE = 200
_FLAGS = {
    "unfilled": "needs_backfill",
    "unswept": "needs_sweep",
    "reshaped": "is_reshaped",
    "inherited": "is_inherited",
}
_HEADER = "kind caller request goal message warnings failure revision job_id savepoint"
_HANDOVER = "resume tables previous_tables load leaving elsewhere upgrades going_back lost_while_starting marking_log"
_OF_A_PHASE = {
    "alter": "ddl",
    "savepoint": "trigger_id",
    "slice": "caught_up replica_position replica_ready",
    "stop": "trigger_id ended_at searched found was_failing cancelling",
    "work": "ended_at replica_position replica_ready batch_id job_seen:batch_seen cutting_short outcome:freed",
    "start": "searched found",
    "verify": "trigger_id ended_at caught_up steady_as_of",
    "undo": "ended_at searched found state_is_useless",
    "sweep": "caught_up",
    "dispose": "outcome",
    "done": "",
}


def upgrade() -> None:
    # A process of the earlier release that is in the middle of a step can then record nothing, and open nothing.
    op.execute("UPDATE flinkcdc_pipelines SET lease_token = NULL, version = version + 1")
    _rewrite("flinkcdc_pipelines", ("name",), "state", _state)
    _rewrite("flinkcdc_revisions", ("pipeline", "number"), "body", _revision)
    _rewrite("flinkcdc_operations", ("id",), "body", _operation)


def _rewrite(name: str, key: tuple[str, ...], column: str, change: Callable[[Body], Body]) -> None:
    connection, table = op.get_bind(), sa.table(name, *map(sa.column, (*key, column)))
    keys = [table.c[part] for part in key]
    places = [tuple(place) for place in connection.execute(sa.select(*keys))]
    for start in range(0, len(places), _PAGE):
        page = sa.select(table).where(sa.tuple_(*keys).in_(places[start : start + _PAGE]))
        for *place, stored in connection.execute(page).all():
            body = json.dumps(change(json.loads(stored)), ensure_ascii=False, separators=(",", ":"))
            same_row = (part == value for part, value in zip(keys, place, strict=True))
            connection.execute(sa.update(table).where(*same_row).values({column: body}))


def _state(old: Body) -> Body:
    tables: dict[str, Body] = {}
    old["unfilled"] = [*old["unfilled"], *old.pop("inexact", ())]
    # Without a sweep to go on with, it is how far the inexact values had been rewritten.
    through, sweeping = old.pop("mended_through"), old["unswept"][:1]
    for names, flag in _FLAGS.items():
        for name in old.pop(names):
            tables.setdefault(name, {})[flag] = True
    for name in sweeping:
        tables[name]["swept_through"] = through
    for exposure in old.pop("exposures", ()):
        tables.setdefault(exposure["table"], {}).setdefault("exposures", []).append(exposure)
    if "inexact_in_a_snapshot" in old:
        inexact, _ = old.pop("inexact_in_a_snapshot"), old.pop("steady_as_of")
        old["earlier_job"] = {"inexact": inexact} if old["job_id"] else None
    return _renamed(old, retired="ended_jobs") | {"tables": tables}


def _revision(old: Body) -> Body:
    old["definition"].pop("marker_generation", None)
    return _renamed(old, own_job_routes="custom_routes")


def _operation(old: Body) -> Body:
    phase, slicing = old["phase"], old["slicing"]
    # No request joins such an operation: it is seen to its end, and then the request opens its own.
    old["request"] = "" if "hands_off" in old else old["request"]
    old["load"] = old["load"] and _renamed(old["load"], unswept="to_sweep")
    old["traits"] = _renamed(old["traits"], refills="backfills")
    why = "needed" if old["backfilling"] == "unfilled" else old["backfilling"]
    return _picked(old, _HEADER) | {
        "phase": {
            "name": "finish" if phase == "sweep" else phase,
            **_picked(old, f"since rejections unreachable_since outage {_OF_A_PHASE[phase]}"),
        },
        "rules": _picked(old, "traits pacing keep_savepoints"),
        "handover": _picked(old, _HANDOVER),
        "work": _work(old["work"]),
        "backfill": slicing and _renamed(slicing, once_mended="once_repaired") | {"why": why},
        "deletes": _picked(old, "allow_deletes:allowed counts recounted"),
        "tally": _picked(old, "rows_removed rows_rewritten stopped_at longest_pause"),
    }


def _work(old: Body) -> Body | None:
    if old["ranges"] or old["statements"]:
        return {"kind": "batch", **_picked(old, "ranges statements variables")}
    if old["rewrites"]:
        return {"kind": "rewrites", "tables": old["rewrites"]}
    kinds = {"release": "retirement", "mend": "differences", "sweep": "sweep"}
    return next(({"kind": kind} for flag, kind in kinds.items() if old[flag]), None)


def _picked(old: Body, fields: str) -> Body:
    """Each field is `name`, or `old name:new name`. One that is missing or null gets its default."""
    names = (field.partition(":") for field in fields.split())
    return {new or name: old[name] for name, _, new in names if old.get(name) is not None}


def _renamed(old: Body, **names: str) -> Body:
    return {names.get(name, name): value for name, value in old.items()}
