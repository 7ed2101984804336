"""Once a column is hashed or masked, its original values neither stay in the target nor come back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.jobs.target import Target
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Exposure, PipelineState, Revision
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.operations.drift import successor


def missing_key(mirror: Mirror) -> list[Problem]:
    unkeyed = [table.name for table in mirror.tables if table.hashed and not table.hash_key]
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
    """What earlier revisions wrote of the columns that `mirror` hides."""

    mirror: Mirror
    ledger: Ledger
    state: PipelineState

    def exposures(self, has_left: Callable[[str], bool]) -> tuple[Exposure, ...]:
        """`has_left` tells a target table that has passed to another pipeline.

        Failed revisions count too: they may have written before they failed.
        """
        found: dict[tuple[str, str], str] = {}
        hiding = [table for table in self.mirror.tables if table.hashed or table.masked]
        history = self.ledger.mirror_revisions() if hiding else []
        for table in hiding:
            for earlier, before, column in _readable_copies(table, history):
                place = before.target, before.target_name_of(column)
                scrubbed = self.state.scrubbed.get(column_id(earlier.mirror, *place), 0)
                if earlier.mirror.target_identity == self.mirror.target_identity and earlier.number > scrubbed:
                    found.setdefault(place, table.name)
        return tuple(
            Exposure(table=name, target=target, column=column, is_written=is_written)
            for (target, column), table in found.items()
            if target in self.mirror.by_target or not has_left(target)
            for name, is_written in _parts(table, writers_of(self.mirror, target, column))
        )

    def problems(self, exposures: Sequence[Exposure], target: Target, owners: dict[str, str]) -> Iterator[Problem]:
        present = set(target.table_names()) if exposures else set()
        for name, column in dict.fromkeys((each.target, each.column) for each in exposures if each.target in present):
            message = f"The target's `{name}` holds original values in `{column}`, which is now hashed or masked."
            if not target.rewrites_rows:
                then = RESYNC if target.has_catalog else "Run `flinkcdc deploy`, which fills it anew."
                yield Problem(
                    message=f"{message} They cannot be overwritten in {target.address.engine}.",
                    fix=f"Run `flinkcdc stop`, and delete `{name}` there. {then}",
                )
            elif owner := owners.get(table_id(self.mirror.target_identity, name)):
                yield Problem(
                    message=f"{message} The pipeline {owner} writes that table, so it is not touched.",
                    fix=f"Take the table out of {owner} first.",
                )

    def returning(self, back_to: Revision) -> Iterator[Problem]:
        """For a rollback: columns that would be copied as they are, though a later revision has hidden them."""
        ran = (*self.state.earlier_revisions, self.state.revision)
        later = [each for each in self.ledger.mirror_revisions() if each.number in ran and each.number > back_to.number]
        for table in self.mirror.tables:
            for column in table.columns:
                versions = [(each.number, each.mirror.table(table.name)) for each in _with_table(later, table.name)]
                hiding = [number for number, version in versions if version.disguise_of(column.name)]
                shown_again = any(n == self.state.revision and each.reveals(column.name) for n, each in versions)
                if hiding and not (table.disguise_of(column.name) or shown_again):
                    yield Problem(
                        message=f"Revision {back_to.number} would write the original values of"
                        f" `{table.name}`.`{column.name}`, which revision {hiding[-1]} hashes or masks.",
                        fix="Deploy the earlier settings with the hash or mask kept. If the originals are meant to"
                        " come back, deploy without it.",
                    )


def _with_table(revisions: Sequence[Revision], name: str) -> list[Revision]:
    return [each for each in revisions if name in each.mirror.table_names]


def _readable_copies(
    table: MirroredTable, history: Sequence[Revision]
) -> Iterator[tuple[Revision, MirroredTable, str]]:
    """Goes back in time, and follows each hidden column through its renames at the source."""
    hidden, later = {*table.hashed, *dict(table.masked)}, table
    for earlier in reversed(_with_table(history, table.name)):
        before = earlier.mirror.table(table.name)
        gone = [column for column in before.columns if column.name not in later.source.column_names]
        hidden |= {column.name for column in gone if successor(before, column, later.source) in hidden}
        yield from ((earlier, before, name) for name in sorted(hidden) if before.reveals(name))
        later = before


def _parts(table: str, writers: list[MirroredTable]) -> Iterator[tuple[str, bool]]:
    """The rows of each table that writes the column now, and those of none."""
    yield from ((writer.name, True) for writer in writers)
    if all(writer.origin_column for writer in writers):
        yield table, False
