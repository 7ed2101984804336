"""Parts of messages, such as how they advise the verbs that can delete rows."""

_SWEEP = "deletes the target's rows that the source lacks"

RESYNC = f"Run `flinkcdc resync`, which starts from empty state, and {_SWEEP}."
REBUILD = "Run `flinkcdc resync`, which rebuilds it from empty state, and deletes the stale rows of a `sweep_table`."
"""For a custom job."""
RECONCILE = f"Run `flinkcdc reconcile`, which puts the tables right, and {_SWEEP}."
EXISTING_ROWS = (
    "Declare `existing_rows: replace`, which deletes those that the source lacks, or `existing_rows: keep`. Both"
    " overwrite a row whose key the source has."
)


def backfill(options: str) -> str:
    return f"Run `flinkcdc backfill {options}`, which also {_SWEEP}."


UPGRADE = "Release 0.1.0 deployed it. Run `flinkcdc deploy`, which upgrades it."


def sentence(cause: str) -> str:
    return cause.rstrip(". ") + "."
