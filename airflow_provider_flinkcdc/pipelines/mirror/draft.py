"""Finds how much of a live source can be mirrored, by putting each table to the preflight. Changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.patterns import found_by, matching
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.faults import InvalidDeclaration
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.mirror.preflight import preflight
from airflow_provider_flinkcdc.pipelines.mirror.resolve import resolve_mirror
from airflow_provider_flinkcdc.pipelines.servers import Servers

_AT_ONCE = 100
_A_VIEW = Problem(message="It is a view or the like, and the log holds no changes of it.", fix="")


@dataclass
class Entry:
    name: str
    """With its home, if it has one."""
    home: str | None = None
    target: str | None = None
    columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    """Empty for the primary key."""
    excluded: dict[str, Problem] = field(default_factory=dict)
    notes: list[Problem] = field(default_factory=list)
    """Warnings, and statements to run before a deploy."""
    left_out: list[Problem] = field(default_factory=list)
    """Why it cannot be mirrored."""

    @property
    def bare_name(self) -> str:
        return self.name.removeprefix(f"{self.home}.") if self.home else self.name


@dataclass(frozen=True)
class Draft:
    pipeline: MirrorPipeline
    """For its name and connections."""
    notes: list[Problem]
    """About no one table."""
    entries: list[Entry]


def draft(pipeline: MirrorPipeline, servers: Servers, on_progress: Callable[[str, int, int], None]) -> Draft:
    """Of every table in the source, whichever `pipeline` lists."""
    source, target = servers.source(pipeline.source_conn_id), servers.target_of(pipeline)
    source_for(source.address)
    with source.cataloguing(), target.cataloguing():
        judge, entries = _Judge(pipeline, servers), _candidates(source, target)
        wanted = [entry for entry in entries if not entry.left_out]
        for done in range(0, len(wanted), _AT_ONCE):
            on_progress("Tables looked at", done, len(wanted))
            judge.judge(wanted[done : done + _AT_ONCE])
        unplaced = judge.settle_together(entries)
    return Draft(pipeline, [*judge.general, *unplaced], entries)


def _candidates(source: Database, target: Target) -> list[Entry]:
    """Without partitions. A database's other schemas count, and a server's other databases do not."""
    own, parents = source.own_home, source.partitions()
    entries = [Entry(name) for name in found_by("(?s).*", source) if (own, name) not in parents]
    taken, everywhere = {entry.name.lower() for entry in entries}, source.tables_everywhere() if source.schema else ()
    for home in sorted({home for home, _ in everywhere} - {own}):
        for name in matching("(?s).*", [n for h, n in everywhere if h == home and (h, n) not in parents]):
            entry = Entry(f"{home}.{name}", home, f"{home}_{name}" if name.lower() in taken else None)
            taken.add((entry.target or name).lower())
            if target.identity() == f"{source.identity().rpartition('/')[0]}/{home}":
                entry.left_out = [Problem(message=f"Its schema, {home}, is the target's.", fix="")]
            elif "." in home or not source.may_use(home):
                why = "has a dot in its name" if "." in home else "is one that the user may not use"
                entry.left_out = [Problem(message=f"Its schema, {home}, {why}.", fix="")]
            entries.append(entry)
    return [*entries, *(Entry(name, left_out=[_A_VIEW]) for name in source.view_names())]


class _Judge:
    def __init__(self, pipeline: MirrorPipeline, servers: Servers) -> None:
        self._pipeline = pipeline
        self._servers = servers
        self._targets: dict[str, Entry] = {}
        self.general: list[Problem] = []
        self.general = self._problems([])

    def judge(self, entries: Sequence[Entry]) -> None:
        """Together, as most tables have nothing to be said of them."""
        source = self._servers.source(self._pipeline.source_conn_id)
        for entry in entries:
            table = source.describe(entry.name) or Table(name=entry.name, columns=())
            entry.columns, entry.key = (
                table.column_names,
                () if table.primary_key else next(iter(table.usable_keys), ()),
            )
        targets = {(entry.target or entry.bare_name).lower(): entry for entry in entries}
        is_plain = EVERY_TABLE not in targets and self._targets.keys().isdisjoint(targets)
        if is_plain and (resolved := self._resolved(entries)) and not self._preflight(resolved):
            self._targets |= targets
            return
        for entry in entries:
            self._judge_alone(entry)

    def _judge_alone(self, entry: Entry) -> None:
        if entry.bare_name == EVERY_TABLE:
            entry.left_out = [Problem(message=f"In a declaration, `{EVERY_TABLE}` means all tables.", fix="Rename it.")]
            return
        target = (entry.target or entry.bare_name).lower()
        entry.left_out = self._unresolved([*filter(None, [self._targets.get(target)]), entry])
        while not entry.left_out:
            problems = self._problems([entry])
            if not (obstacles := _obstacles(problems)):
                entry.notes = problems
                self._targets[target] = entry
                break
            if not any(self._exclude_for(problem, [entry]) for problem in obstacles):
                entry.left_out = obstacles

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

    def _declared(self, entries: Sequence[Entry]) -> MirrorPipeline:
        tables = [
            MirrorTable(e.bare_name, schema=e.home, target=e.target, key=e.key, exclude_columns=[*e.excluded])
            for e in entries
        ]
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

    def _resolved(self, entries: Sequence[Entry]) -> Mirror | None:
        try:
            mirror, problems = resolve_mirror(self._declared(entries), self._servers, {}, None, "ignore")
        except DeclarationError:
            return None
        return None if problems else mirror

    def _problems(self, entries: Sequence[Entry]) -> list[Problem]:
        return self._preflight(resolve_mirror(self._declared(entries), self._servers, {}, None, "ignore")[0])

    def _preflight(self, mirror: Mirror) -> list[Problem]:
        found = preflight(mirror, self._servers.source(mirror.source_conn_id), self._servers.target_of(mirror))
        return [problem for problem in found if problem not in self.general]


def _obstacles(problems: Sequence[Problem]) -> list[Problem]:
    # What one statement fixes, such as a grant, is a matter of setting the server up, and costs no table its place.
    return [problem for problem in problems if not (problem.warning or problem.is_fixed_by_a_statement)]


def _named_in(problem: Problem, entries: Sequence[Entry]) -> list[Entry]:
    named = [entry for entry in entries if f"`{entry.name}`" in problem.message]
    return sorted(named, key=lambda entry: problem.message.index(f"`{entry.name}`"))
