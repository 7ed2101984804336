"""Once a column is hashed or masked, its original values neither stay in the target nor come back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.state import Exposure, PipelineState
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.pipelines.mirror.drift import successor
from airflow_provider_flinkcdc.pipelines.mirror.targets import Targets


def missing_key(tables: Sequence[MirroredTable]) -> list[Problem]:
    unkeyed = [table.name for table in tables if table.hashed and not table.hash_key]
    problem = Problem(
        message=f"`hash_columns` of {', '.join(unkeyed)} has no key, so anyone could try out all likely values.",
        fix="Add a connection whose password is a long random key, and name it in `hash_key_conn_id`. A deploy then"
        " replaces the hashes that the target has.",
    )
    return [problem] if unkeyed else []


def column_id(mirror: Mirror, target: str, column: str) -> str:
    return f"{table_id(mirror.target_identity, target)}/{column.casefold()}"


def writers_of(mirror: Mirror, target: str, column: str) -> list[MirroredTable]:
    tables = mirror.by_target.get(target, [])
    return [table for table in tables if any(table.target_name_of(c.name) == column for c in table.columns)]


@dataclass(frozen=True)
class Originals:
    """What the target may hold of the columns that `mirror` hides."""

    mirror: Mirror
    ledger: Ledger
    state: PipelineState
    target: Target
    targets: Targets
    owners: dict[str, str]
    """Other pipelines, by a table's id."""

    @cached_property
    def exposures(self) -> tuple[Exposure, ...]:
        own = [
            Exposure(table=name, target=target, column=column, is_written=is_written)
            for (target, column), table in self._written_earlier().items()
            for name, is_written in _parts(table, writers_of(self.mirror, target, column))
        ]
        unfinished = {each.table for each in self.state.due_exposures if each.is_foreign}
        found = [
            Exposure(
                table=table.name,
                target=table.target,
                column=table.target_name_of(name),
                is_written=True,
                is_foreign=True,
            )
            for table in self.mirror.tables
            for name in _hidden(table)
            if table.name in unfinished or (table in self.targets.foreign and not self._was_hidden(table, name))
        ]
        return (*own, *found)

    def problems(self) -> Iterator[Problem]:
        target = self.target
        for name, column in dict.fromkeys((each.target, each.column) for each in self.exposures):
            if name not in self._present:
                continue
            message = f"The target's `{name}` holds original values in `{column}`, which is now hashed or masked."
            if not target.rewrites_rows:
                then = RESYNC if target.has_catalog else "Run `flinkcdc deploy`, which fills it anew."
                yield Problem(
                    message=f"{message} They cannot be overwritten in {target.address.engine}.",
                    fix=f"Run `flinkcdc stop`, and delete `{name}` there. {then}",
                )
            elif owner := self._owner_of(name):
                yield Problem(
                    message=f"{message} The pipeline {owner} writes that table, so it is not touched.",
                    fix=f"Take the table out of {owner} first.",
                )
            elif name not in self.mirror.by_target and self.targets.may_be_anothers(name):
                yield Problem(
                    message=f"{message} Another pipeline has filled that table too, so it is not touched.",
                    fix="Drop that column, or rename the table if the values are not this pipeline's.",
                )

    @cached_property
    def _present(self) -> set[str]:
        return set(self.target.table_names())

    def _was_hidden(self, table: MirroredTable, column: str) -> bool:
        """By the deployed revision, whose deploy has seen to the rows that it found."""
        deployed = self.ledger.revision(self.state.revision).definition if self.state.revision else None
        if not isinstance(deployed, Mirror) or deployed.target_identity != self.mirror.target_identity:
            return False
        written = table.target_name_of(column)
        hidden = {
            each.target_name_of(name) for each in deployed.by_target.get(table.target, []) for name in _hidden(each)
        }
        return written in hidden and not self.targets.may_be_anothers(table.target)

    def _owner_of(self, target: str) -> str | None:
        return self.owners.get(table_id(self.mirror.target_identity, target))

    def _written_earlier(self) -> dict[tuple[str, str], str]:
        """By a target table and column, the table that hides it now. A revision that failed may have written too."""
        found: dict[tuple[str, str], str] = {}
        hiding = [table for table in self.mirror.tables if _hidden(table)]
        revisions = _mirrors(self.ledger) if hiding else {}
        history = {n: each for n, each in revisions.items() if each.target_identity == self.mirror.target_identity}
        for table in hiding:
            for number, before, column in _readable_copies(table, history):
                place = before.target, before.target_name_of(column)
                is_new = place not in found and number > self.state.scrubbed.get(column_id(self.mirror, *place), 0)
                if is_new and not self._has_passed_on(before, place[1]):
                    found[place] = table.name
        return found

    def _has_passed_on(self, before: MirroredTable, column: str) -> bool:
        """Whether an earlier target's name now stands for somebody else's table."""
        if before.target in self.mirror.by_target or before.target not in self._present:
            return False
        is_the_same = self.target.has_columns(before.target, (*before.as_written.key, column))
        return bool(self._owner_of(before.target)) or not is_the_same

    def returning(self, back_to: Revision) -> Iterator[Problem]:
        """For a rollback: columns that would be copied as they are, though a later revision has hidden them."""
        ran = (*self.state.earlier_revisions, self.state.revision)
        later = {n: each for n, each in _mirrors(self.ledger).items() if n in ran and n > back_to.number}
        for table in self.mirror.tables:
            for column in table.columns:
                versions = [(n, each.table(table.name)) for n, each in later.items() if table.name in each.table_names]
                hiding = [number for number, version in versions if version.disguise_of(column.name)]
                shown_again = any(n == self.state.revision and each.reveals(column.name) for n, each in versions)
                if hiding and not (table.disguise_of(column.name) or shown_again):
                    yield Problem(
                        message=f"Revision {back_to.number} would write the original values of"
                        f" `{table.name}`.`{column.name}`, which revision {hiding[-1]} hashes or masks.",
                        fix="Deploy the earlier settings with the hash or mask kept. If the originals are meant to"
                        " come back, deploy without it.",
                    )


def _mirrors(ledger: Ledger) -> dict[int, Mirror]:
    return {each.number: each.definition for each in ledger.revisions() if isinstance(each.definition, Mirror)}


def _hidden(table: MirroredTable) -> list[str]:
    return [*table.hashed, *dict(table.masked)]


def _readable_copies(table: MirroredTable, history: Mapping[int, Mirror]) -> Iterator[tuple[int, MirroredTable, str]]:
    """Goes back in time. It follows a column through renames at the source, and a table by its name or its target."""
    hidden, later = set(_hidden(table)), table
    for number, earlier in reversed([*history.items()]):
        named = [each for each in earlier.tables if each.name in (table.name, later.name)]
        for before in named or earlier.by_target.get(later.target, [])[:1]:
            gone = [column for column in before.columns if column.name not in later.source.column_names]
            hidden |= {column.name for column in gone if successor(before, column, later.source) in hidden}
            yield from ((number, before, name) for name in sorted(hidden) if before.reveals(name))
            later = before


def _parts(table: str, writers: list[MirroredTable]) -> Iterator[tuple[str, bool]]:
    """The rows of each table that writes the column now, and those of none."""
    yield from ((writer.name, True) for writer in writers)
    if all(writer.origin_column for writer in writers):
        yield table, False
