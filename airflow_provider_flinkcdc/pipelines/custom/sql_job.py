"""A SQL pipeline's two scripts, as jobs to submit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.flink.tokens import Token
from airflow_provider_flinkcdc.flink.variables import names_in
from airflow_provider_flinkcdc.model.advice import REBUILD
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Custom, KeptFile, SqlJob
from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, did_you_mean
from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.pipelines.custom.credentials import options_of, with_defaults
from airflow_provider_flinkcdc.pipelines.custom.files import restored
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript
from airflow_provider_flinkcdc.pipelines.job_settings import default_config, pinned_config

_REPEATABLE = re.compile(r"(?:SHOW|DESC|DESCRIBE|EXPLAIN)\b")
_CREATION = re.compile(r"CREATE (?:TABLE|VIEW|DATABASE|FUNCTION) ")
# All INSERTs are submitted at the end, so these would change what an earlier one means.
_CHANGES_NAMES = re.compile(r"(?:USE|DROP|ALTER|UNLOAD|REMOVE)\b")
_RESTORING = re.compile(r"execution\.(savepoint\.|state-recovery\.)|\$internal\.")


def read_stream(text: str, source: str, variables: Mapping[str, str]) -> UserScript:
    """Raises `DeclarationError` unless it can be one streaming job, set up again at every restart."""
    script = _repeatable(UserScript.read(text, source, _storable(variables, source), skip_queries=True))
    first_insert = None
    for statement in script.statements:
        if first_insert and _CHANGES_NAMES.match(statement.opening):
            raise statement.mistake(f"All INSERTs start together, so this must come before line {first_insert.line}.")
        key, value = statement.setting or ("", "")
        if _RESTORING.match(key):
            raise statement.mistake("The provider chooses the state to restore. Take this SET out.")
        if (key, value.lower()) == ("execution.runtime-mode", "batch"):
            raise statement.mistake("A pipeline is a streaming job. Run a batch script with FlinkCdcSqlOperator.")
        first_insert = first_insert or (statement if statement.starts_a_job else None)
    return script


def read_backfill(text: str, source: str, variables: Mapping[str, str]) -> UserScript:
    return _repeatable(UserScript.read(text, source, _storable(variables, source)))


def inserts_of(statement: Statement) -> tuple[Statement, ...]:
    return (statement.members or (statement,)) if statement.starts_a_job else ()


def ready_stream(custom: Custom, connections: Connections, first_server_id: int) -> UserScript:
    job = sql_job_of(custom)
    script = read_stream(restored(job.script, is_sql=True), job.script.path, job.variables)
    ready = script.with_credentials(connections, by_our_jar=not job.python_files)
    statements = _with_server_ids(ready, first_server_id, custom.parallelism)
    return replace(script, statements=tuple(statements))


def ready_backfill(custom: Custom, connections: Connections, variables: Mapping[str, str]) -> UserScript:
    job = sql_job_of(custom)
    file = _backfill_file(custom)
    used = names_in(file.text)
    for name in variables:
        # The declared value would be used in its place, and the wrong rows overwritten.
        if name not in used:
            raise DeclarationError(f"{file.path} has no variable `{name}`.{did_you_mean(name, used)}")
    script = read_backfill(restored(file, is_sql=True), file.path, job.variables | dict(variables))
    return script.with_credentials(connections, by_our_jar=not job.python_files)


def stream_settings(custom: Custom, script: UserScript) -> Script:
    """What the session starts with."""
    config = default_config(custom)
    formats = (options_of(statement) for statement in script.statements)
    if any("debezium-json" in (options.get("format"), options.get("value.format")) for options in formats):
        # A topic that is written at least once repeats changes, and a mirror's has no old halves of updates.
        config["table.exec.source.cdc-events-duplicate"] = "true"
    return _empty(custom, script, config | pinned_config(custom))


def backfill_settings(custom: Custom, script: UserScript) -> Script:
    config = {**dict(custom.cluster_options), "execution.runtime-mode": "batch", "restart-strategy.type": "none"}
    return _empty(custom, script, config | {"parallelism.default": str(custom.parallelism)} | _backfill_name(custom))


def stream_script(custom: Custom, connections: Connections, first_server_id: int) -> Script:
    script = ready_stream(custom, connections, first_server_id)
    return _filled(stream_settings(custom, script), script.statements, pinned_config(custom))


def backfill_job(custom: Custom, connections: Connections, variables: Mapping[str, str], place: int) -> Script:
    """The job of the statement at `place`."""
    script = ready_backfill(custom, connections, variables)
    setup = [statement for statement in script.statements[:place] if not statement.starts_a_job]
    return _filled(backfill_settings(custom, script), [*setup, script.statements[place]], _backfill_name(custom))


def _backfill_name(custom: Custom) -> dict[str, str]:
    """The job is found again by it, and so is a cluster of its own."""
    return {"pipeline.name": f"{custom.name}-backfill"}


def _storable(variables: Mapping[str, str], source: str) -> Mapping[str, str]:
    for name, value in variables.items():
        if is_secret("", str(value)):
            raise DeclarationError(
                f"{source}: the variable `{name}` holds a password, and the ledger stores variables."
                " Use 'airflow.conn-id'."
            )
    return variables


def sql_job_of(custom: Custom) -> SqlJob:
    if not isinstance(custom.job, SqlJob):
        raise Refused(f"{custom.name} is a {custom.job.kind} pipeline, which has no backfill. {REBUILD}")
    return custom.job


def _backfill_file(custom: Custom) -> KeptFile:
    if file := sql_job_of(custom).backfill_script:
        return file
    raise Refused(
        f"{custom.name} has no `backfill_script`, so nothing was changed. Declare and deploy one. Or: {REBUILD}"
    )


def _empty(custom: Custom, script: UserScript, config: dict[str, str]) -> Script:
    return Script(
        config=config, setup=(), inserts=(), secrets=script.secrets, python_files=sql_job_of(custom).python_files
    )


def _filled(settings: Script, statements: Sequence[Statement], pinned: Mapping[str, str]) -> Script:
    setup = [statement.text for statement in statements if not statement.starts_a_job]
    overridden = {statement.setting[0] for statement in statements if statement.setting}
    if any(statement.opening.startswith("RESET") for statement in statements):
        overridden.update(pinned)
    again = (key for key in pinned if key in overridden or key not in settings.config)
    return replace(
        settings,
        setup=(*setup, *(f"SET {literal(key)} = {literal(pinned[key])}" for key in again)),
        inserts=tuple(insert.text for statement in statements for insert in inserts_of(statement)),
    )


def _repeatable(script: UserScript) -> UserScript:
    """Its setup runs again before every submission."""
    statements = []
    for statement, session_only in zip(script.statements, script.session_only, strict=True):
        if statement.starts_a_job:
            if not all(insert.opening.startswith(("INSERT ", "UPSERT ")) for insert in inserts_of(statement)):
                raise statement.mistake("Only an INSERT can start a pipeline's job. Run this with FlinkCdcSqlOperator.")
        elif _REPEATABLE.match(statement.opening):
            continue
        elif not session_only:
            statement = _if_not_exists(statement)
        statements.append(statement)
    if not any(statement.starts_a_job for statement in statements):
        raise DeclarationError(f"{script.source} has no INSERT, so it would run no job.")
    return replace(script, statements=tuple(statements))


def _if_not_exists(statement: Statement) -> Statement:
    if not _CREATION.match(statement.opening):
        raise statement.mistake(
            "This would change the catalog at every restart. Run it once, with FlinkCdcSqlOperator."
        )
    if statement.opening.split(" ", 2)[2].startswith("IF NOT EXISTS "):
        return statement
    at = statement.tokens.index(statement.terms[1]) + 1
    space = Token("space", " ", statement.line)
    words = (token for word in ("IF", "NOT", "EXISTS") for token in (space, Token("word", word, statement.line)))
    return replace(statement, tokens=(*statement.tokens[:at], *words, *statement.tokens[at:]))


def _with_server_ids(script: UserScript, first: int, readers: int) -> Iterator[Statement]:
    """Left to itself, the connector draws from a thousand ids, and two readers with one id restart for ever."""
    starts = count(first, readers)
    for statement in script.statements:
        options = options_of(statement)
        if options.get("connector") != "mysql-cdc" or "server-id" in options:
            yield statement
        elif (start := next(starts)) + readers > first + MAX_PARALLELISM:
            raise statement.mistake(
                f"A pipeline has {MAX_PARALLELISM} server ids. Give this table a 'server-id' range."
            )
        else:
            yield with_defaults(statement, {"server-id": f"{start}-{start + readers - 1}"})
