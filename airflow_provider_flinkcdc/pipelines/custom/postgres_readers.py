"""The `postgres-cdc` tables of a script that Flink CDC's own readers would serve, which lose rows and log passwords."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.engines.connectors import INCREMENTAL, is_incremental
from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.model.custom import Custom, SqlJob
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.custom.credentials import options_of
from airflow_provider_flinkcdc.pipelines.custom.sql_job import read_stream

_LOSES = "loses the first change after a restore on a quiet server"


def reader_problems(custom: Custom) -> Iterator[Problem]:
    job = custom.job
    if not isinstance(job, SqlJob):
        return
    statements = read_stream(job.script.text, job.script.path, job.variables).statements
    modules = [each for each in statements if each.opening.startswith("USE MODULES ")]
    lacks_our_module = bool(modules) and all(term.value != "flinkcdc" for term in modules[-1].terms)
    lacks_our_module |= any(
        each.opening.startswith("UNLOAD MODULE ") and each.terms[2].value == "flinkcdc" for each in statements
    )
    is_switched_off = any(map(_switches_it_off, statements))
    for table in _readers(statements):
        if job.python_files:
            why, fix = "Beside `python_files`, `postgres-cdc`", "Mirror the table to Kafka, and read that topic here."
        elif lacks_our_module:
            why, fix = "Without the module `flinkcdc`, `postgres-cdc`", "Keep it loaded, and name it in `USE MODULES`."
        elif not is_incremental(options_of(table)):
            why, fix = "Unless it is incremental, `postgres-cdc`", f"Add '{INCREMENTAL}' = 'true' to its options."
        elif is_switched_off:
            why, fix = (
                "Unless it is incremental, `postgres-cdc`",
                f"Let no hint, LIKE or ALTER turn '{INCREMENTAL}' off.",
            )
        else:
            continue
        yield Problem(message=f"{table.place}: {why} {_LOSES}.", fix=fix)


def refuse_logged_password(statements: Sequence[Statement]) -> None:
    """For a bounded script, which the provider's jar does not run."""
    for table in _readers(statements):
        if is_incremental(options_of(table)):
            raise table.mistake("Here, `postgres-cdc` would write the password to Flink's log. Read with `jdbc`.")


def _switches_it_off(statement: Statement) -> bool:
    """For a table that is defined elsewhere."""
    terms = statement.terms
    values = (value.value for key, value in zip(terms, terms[2:], strict=False) if key.value == INCREMENTAL)
    return "connector" not in options_of(statement) and any(value.strip().lower() != "true" for value in values)


def _readers(statements: Sequence[Statement]) -> Iterator[Statement]:
    return (each for each in statements if options_of(each).get("connector") == "postgres-cdc")
