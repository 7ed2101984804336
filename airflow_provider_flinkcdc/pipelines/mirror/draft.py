"""Finds how much of a live source can be mirrored, by putting each table to the preflight. Changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.patterns import matching
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.faults import InvalidDeclaration
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.mirror.preflight import preflight
from airflow_provider_flinkcdc.pipelines.mirror.resolve import resolve_mirror
from airflow_provider_flinkcdc.pipelines.servers import Servers

_A_VIEW = Problem(message="It is a view or a foreign table, and the log holds no changes of it.", fix="")


@dataclass
class Entry:
    name: str
    columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    """Empty for the primary key."""
    excluded: dict[str, Problem] = field(default_factory=dict)
    notes: list[Problem] = field(default_factory=list)
    """Warnings, and statements to run before a deploy."""
    left_out: list[Problem] = field(default_factory=list)
    """Why it cannot be mirrored."""


@dataclass(frozen=True)
class Draft:
    pipeline: MirrorPipeline
    """For its name and connections."""
    notes: list[Problem]
    """About no one table."""
    entries: list[Entry]


def draft(pipeline: MirrorPipeline, servers: Servers, on_progress: Callable[[str, int, int], None]) -> Draft:
    """Of every table in the source, whichever `pipeline` lists."""
    source = servers.source(pipeline.source_conn_id)
    source_for(source.address)
    judge, names, entries = _Judge(pipeline, servers), matching("(?s).*", source.table_names()), []
    for done, name in enumerate(names):
        on_progress("Tables looked at", done, len(names))
        entries.append(judge.entry(source.describe(name) or Table(name=name, columns=())))
    unplaced = judge.settle_together(entries)
    views = [Entry(name, left_out=[_A_VIEW]) for name in source.view_names()]
    return Draft(pipeline, [*judge.general, *unplaced], [*entries, *views])


class _Judge:
    def __init__(self, pipeline: MirrorPipeline, servers: Servers) -> None:
        self._pipeline = pipeline
        self._servers = servers
        self._targets: dict[str, Entry] = {}
        self.general: list[Problem] = []
        self.general = self._problems([])

    def entry(self, table: Table) -> Entry:
        entry = Entry(table.name, table.column_names)
        if table.name == EVERY_TABLE:
            entry.left_out = [Problem(message=f"In a declaration, `{EVERY_TABLE}` means all tables.", fix="Rename it.")]
            return entry
        if not table.primary_key:
            entry.key = next((key for key in table.unique_keys if self._is_a_key(table.name, key)), ())
        namesakes = [other for other in [self._targets.get(table.name.lower())] if other]
        entry.left_out = self._unresolved([*namesakes, entry])
        while not entry.left_out:
            problems = self._problems([entry])
            if not (obstacles := _obstacles(problems)):
                entry.notes = problems
                self._targets[table.name.lower()] = entry
                break
            if not any(self._exclude_for(problem, [entry]) for problem in obstacles):
                entry.left_out = obstacles
        return entry

    def settle_together(self, entries: Sequence[Entry]) -> list[Problem]:
        """Tables that pass alone may clash. Returns the problems that name none of them."""
        while True:
            kept = [entry for entry in entries if not entry.left_out]
            obstacles = _obstacles(self._problems(kept))
            named = {problem: group for problem in obstacles if (group := _named_in(problem, kept))}
            if not named:
                return obstacles
            problem, group = next(iter(named.items()))
            if not self._exclude_for(problem, group):
                group[0].left_out = [problem]

    def _exclude_for(self, problem: Problem, group: Sequence[Entry]) -> bool:
        """Excludes a column of the first table, if that is the end of the problem."""
        entry = group[0]
        for column in entry.columns:
            if column not in entry.excluded and f"`{column}`" in problem.message:
                entry.excluded[column] = problem
                if not self._unresolved(group) and problem not in self._problems(group):
                    return True
                del entry.excluded[column]
        return False

    def _is_a_key(self, name: str, key: tuple[str, ...]) -> bool:
        return not self._unresolved([Entry(name, key=key)])

    def _declared(self, entries: Sequence[Entry]) -> MirrorPipeline:
        tables = [MirrorTable(entry.name, key=entry.key, exclude_columns=[*entry.excluded]) for entry in entries]
        if not tables:
            return self._pipeline.but(tables=())
        return MirrorPipeline(**{**dict(self._pipeline), "tables": tables})

    def _unresolved(self, entries: Sequence[Entry]) -> list[Problem]:
        try:
            pipeline = self._declared(entries)
        except InvalidDeclaration as error:
            return [Problem(message=f"It cannot be declared: it {fault.message}", fix="") for fault in error.faults]
        _, problems = resolve_mirror(pipeline, self._servers, {}, None, "ignore")
        place = f"{pipeline.locate('tables', len(entries) - 1)}: "
        return [problem.but(message=problem.message.removeprefix(place)) for problem in problems]

    def _problems(self, entries: Sequence[Entry]) -> list[Problem]:
        mirror, _ = resolve_mirror(self._declared(entries), self._servers, {}, None, "ignore")
        found = preflight(mirror, self._servers.source(mirror.source_conn_id), self._servers.target_of(mirror))
        return [problem for problem in found if problem not in self.general]


def _obstacles(problems: Sequence[Problem]) -> list[Problem]:
    # What one statement fixes, such as a grant, is a matter of setting the server up, and costs no table its place.
    return [problem for problem in problems if not (problem.warning or problem.is_fixed_by_a_statement)]


def _named_in(problem: Problem, entries: Sequence[Entry]) -> list[Entry]:
    named = [entry for entry in entries if f"`{entry.name}`" in problem.message]
    return sorted(named, key=lambda entry: problem.message.index(f"`{entry.name}`"))
