"""What feeds each sink of a user's job, as Flink plans it, and which edits of that can restore its state.

Flink hands state to operators by their place in the graph. After the wrong edit, it hands one table's position in the
log to another, or one sum to a different one, and the job runs green.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from airflow_provider_flinkcdc.flink.sql import identifier
from airflow_provider_flinkcdc.flink.sql_session import SqlSession, StatementRefused
from airflow_provider_flinkcdc.flink.statements import Statement, split_as_written
from airflow_provider_flinkcdc.flink.tokens import Token
from airflow_provider_flinkcdc.model.advice import REBUILD
from airflow_provider_flinkcdc.model.custom import End, Flow
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.pipelines.custom.credentials import options_of
from airflow_provider_flinkcdc.pipelines.custom.sql_job import inserts_of
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript, dotted_name

_NODE = re.compile(r"^[ :|+-]*(\w+)(.*)$", re.MULTILINE)
_SCANNED = re.compile(r"table=\[\[(.*?), (.*?), (.*?)(?:\]\]|, \w+=\[|, source: )")
_KEEPS_NOTHING = re.compile(
    r"(Legacy)?(Sink|TableSourceScan)|(Python|Async)?(Calc|Correlate)|Exchange|Union|Values|LookupJoin|Expand"
    r"|WatermarkAssigner|MiniBatchAssigner|DropUpdateBefore"
)
_STARTUP = re.compile(r"scan\.startup\.|scan\.(mode|snapshot-id|timestamp)|debezium\.snapshot\.mode")
# They say how the data is read or written, not which data it is.
_TUNING = re.compile(
    r"username|server-id|rows-per-second|heartbeat|sink\.|lookup\.|connect|jdbc\.properties\.|properties\.(?!bootstrap)"
    r"|scan\.(snapshot\.fetch|fetch-size|incremental\.snapshot\.chunk\.size)|debezium\.(poll|max|connect|database\.ssl)"
)
_SHOW_ONLY = ("print", "blackhole", "values")
_ONLY_APPEND = ("kafka", "filesystem", "hive")
_WRITE_FILES = ("filesystem", "hive")
_PLACES = {
    connector: options
    for connectors, options in {
        "jdbc": ("url", "table-name"),
        "filesystem": ("path",),
        "kafka upsert-kafka": ("properties.bootstrap.servers", "topic"),
        "opensearch opensearch-2 elasticsearch-6 elasticsearch-7": ("hosts", "index"),
    }.items()
    for connector in connectors.split()
}
_CHANGES_RESULTS = ("table.local-time-zone", "table.exec.legacy-cast-behaviour")


def end_of(name: str, options: Mapping[str, str]) -> End:
    startup = {key: value for key, value in options.items() if _STARTUP.match(key)}
    telling = {
        # A URL's query holds tuning, and may hold a password.
        key: value.partition("?")[0] if key == "url" else value
        for key, value in options.items()
        if key == "connector" or not (key in startup or _TUNING.match(key) or (key != "url" and is_secret(key, value)))
    }
    shown = ", ".join(f"{key} = {value}" for key, value in sorted(startup.items()))
    return End(name=name, identity=digest(telling), startup=shown)


def sink_of(name: str, options: Mapping[str, str]) -> End:
    """Known by its place alone where possible: if tuning made it a new sink, rows could be appended to it twice."""
    if keys := _PLACES.get(options.get("connector", "")):
        place = [re.sub(r"^file:|\?.*|/+$", "", options.get(key, "")).replace("///", "/") for key in keys]
        return End(name=name, identity=digest(place))
    return end_of(name, options)


@dataclass(frozen=True)
class _Table:
    name: str
    options: dict[str, str]
    columns: str
    connector: str

    @property
    def appends(self) -> bool:
        has_key = "PRIMARY KEY" in self.columns
        return self.connector not in _SHOW_ONLY and (self.connector in _ONLY_APPEND or not has_key)


def planned_flows(
    session: SqlSession, script: UserScript, modules: Mapping[str, str]
) -> Iterator[tuple[Statement, Flow]]:
    """Runs the script's setup, and has Flink plan each INSERT. An error gives the script's line."""
    meanings = [
        str(each.setting or each.opening)
        for each in script.statements
        if " FUNCTION " in each.opening[:40] or (each.setting and each.setting[0] in _CHANGES_RESULTS)
    ]
    for index, statement in enumerate(script.statements):
        try:
            if not statement.starts_a_job:
                session.set_up(statement.text)
            for insert in inserts_of(statement):
                statement = insert
                yield insert, _flow(session, insert, meanings, modules)
        except StatementRefused as refusal:
            raise script.blame(index, refusal, statement) from None


def _flow(session: SqlSession, insert: Statement, meanings: Sequence[str], modules: Mapping[str, str]) -> Flow:
    """`meanings` and the Python `modules` change its results, and do not show in its plan."""
    ((explained,),) = session.execute(f"EXPLAIN {insert.text}")
    plan = explained.partition("== Optimized Physical Plan ==")[2].partition("== Optimized Execution Plan ==")[0]
    nodes: list[tuple[str, str]] = _NODE.findall(plan.strip())
    scans = [(scan, rest) for node, rest in nodes if node.endswith("SourceScan") and (scan := _SCANNED.search(rest))]
    sources = [_table(session, scan.groups(), _hints_of_scan(rest)) for scan, rest in scans]
    start = 3 if insert.terms[2].text.upper() == "TABLE" else 2
    name = dotted_name(insert, start)
    sink = _table(session, name, hinted_options(insert.terms[start + 2 * len(name) - 1 :]))
    unseen = [meanings, modules if any(node.startswith("Python") for node, _ in nodes) else {}]
    keeping = [
        at
        for at, (node, rest) in enumerate(nodes)
        if not _KEEPS_NOTHING.fullmatch(node) or "Materialize=[true]" in rest
    ]
    if keeping:
        state = digest([nodes[keeping[0] :], [source.columns for source in sources], unseen])
    else:
        # A writer of files keeps state, and Flink finds it by the number of operators before it.
        state = digest([node for node, _ in nodes]) if sink.connector in _WRITE_FILES else ""
    return Flow(
        sink=sink_of(sink.name, sink.options),
        sources=tuple(end_of(source.name, source.options) for source in sources),
        logic=digest([nodes, unseen]),
        state=state,
        combines=any(nodes[at][0] not in ("Sink", "ChangelogNormalize") for at in keeping),
        appends=sink.appends,
    )


def _hints_of_scan(node: str) -> dict[str, str]:
    hints = node.partition("hints=")[2]
    return {"hints": hints} if hints else {}


def hinted_options(terms: Sequence[Token]) -> dict[str, str]:
    """Those of a hint that the terms begin with."""
    hint = takewhile(lambda term: term.text != "*/", terms) if terms and terms[0].text == "/*+" else ()
    strings = [term.value for term in hint if term.kind == "string"]
    return dict(zip(strings[::2], strings[1::2], strict=False))


def _table(session: SqlSession, name: Sequence[str], hinted: dict[str, str]) -> _Table:
    """Flink's own account of it covers LIKE, and the tables of catalogs."""
    ((text,),) = session.execute(f"SHOW CREATE TABLE {'.'.join(map(identifier, name))}")
    (definition,) = split_as_written(text, name[-1])
    options = options_of(definition)
    connector, columns = options.get("connector", ""), definition.text.partition("(")[2].partition("WITH (")[0]
    if connector in ("", "hive"):
        # A catalog adds options of its own, which change as the table is written.
        options = {"name": ".".join(term.value for term in definition.terms[2:7]), "path": options.get("path", "")}
        hinted = {key: value for key, value in hinted.items() if key == "hints"}
    return _Table(name[-1], options | hinted, columns, connector)


def restore_problems(old: Sequence[Flow], new: Sequence[Flow]) -> Iterator[Problem]:
    for before, after in zip(old, new, strict=False):
        if fault := _misfit(before, after):
            yield Problem(message=fault, fix=REBUILD)
            continue
        for was, now in zip(before.sources, after.sources, strict=True):
            if was.startup != now.startup:
                message = f"The startup mode of `{now.name}` has changed, and a restore would ignore it."
                yield Problem(message=message, fix=f"To start from there: {REBUILD}", warning=True)
        if before.logic != after.logic:
            message = f"The rows that `{after.sink.name}` holds already keep the values that the old job gave them."
            fix = f"To write them again after the deploy, run its `backfill_script`. Or: {REBUILD}"
            yield Problem(message=message, fix=fix, warning=True)
    for gone in old[len(new) :]:
        yield Problem(message=f"The state of what wrote to `{gone.sink.name}` would have no owner.", fix=REBUILD)
    read = {source.identity for flow in old for source in flow.sources}
    for added in new[len(old) :]:
        if any(source.identity in read for source in added.sources):
            message = f"`{added.sink.name}` is new, and would get only the changes from now on."
            yield Problem(message=message, fix=REBUILD)
        elif any(flow.state for flow in old):
            yield Problem(message=f"Adding `{added.sink.name}` would move the operators that keep state.", fix=REBUILD)


def _misfit(before: Flow, after: Flow) -> str | None:
    if [source.identity for source in before.sources] != [source.identity for source in after.sources]:
        was, now = (", ".join(f"`{source.name}`" for source in flow.sources) for flow in (before, after))
        change = f"{now} in place of {was}" if was != now else f"other data through {now}"
        return f"`{after.sink.name}` would read {change}. Flink would hand the old positions in the log to the new."
    if before.sink.identity != after.sink.identity:
        return f"`{after.sink.name}` leads somewhere new, which would get only the changes from now on."
    if before.state != after.state:
        return (
            f"The join, aggregate or other state behind `{after.sink.name}` has changed, and the saved one is not its."
        )
    return None


def replay_problems(written: Sequence[str], new: Sequence[Flow]) -> Iterator[Problem]:
    """For a start from empty state. `written` has the identities of all sinks that the pipeline has had."""
    for flow in new:
        if flow.appends and flow.sink.identity in written:
            yield Problem(
                message=f"`{flow.sink.name}` only appends, so starting from empty state would write its rows twice.",
                fix="Point it at a new path, topic or table. Or delete its rows yourself, and run"
                " `flinkcdc resync --sinks-are-empty`.",
            )
