"""Takes the changes of columns that the job has followed into a revision, and into a declaration."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import itemgetter

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.job_plan import Followed
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import joined
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.mirror import position_table
from airflow_provider_flinkcdc.pipelines.servers import Servers


def followed_by_the_job(mirror: Mirror, servers: Servers) -> tuple[Mirror, tuple[str, ...]]:
    """The mirror as its job writes it now, and each change in words. It asks the target, not the job."""
    recorded = position_table.followed(servers.target_of(mirror), mirror.name)
    tables, changes = [], []
    for table in mirror.tables:
        news = [change for change in recorded.get(table.name, ()) if change.number > table.followed]
        changes += [line for change in news for line in _in_words(table.name, change)]
        tables.append(_in_live_order(reduce(after, news, table), servers.databases_of(mirror)[0]) if news else table)
    return mirror.but(tables=tuple(tables)), tuple(changes)


def after(table: MirroredTable, change: Followed) -> MirroredTable:
    """As `Columns.apply` does to the job's plan. What the table has already is passed over."""
    table = with_names(table, dict.fromkeys(change.dropped))
    names = table.source.column_names
    table = with_names(
        table, {old: new for old, new in change.renamed.items() if new not in names or new in change.renamed}
    )
    changed, names = {column.name: column for column in change.changed}, table.source.column_names
    columns = (
        *(changed.get(c.name, c) for c in table.source.columns),
        *(c for c in (*change.added, *change.left_out) if c.name not in names),
    )
    left_out = tuple(column.name for column in change.left_out if column.name not in names)
    targets = {**dict(table.renamed), **change.targets}
    return table.but(
        source=table.source.but(columns=columns),
        excluded=(*table.excluded, *left_out),
        ignored=(*table.ignored, *left_out),
        renamed=tuple(
            sorted(
                (name, new)
                for name, new in targets.items()
                if name.lower() != new.lower() or (name, new) in table.renamed
            )
        ),
        followed=change.number,
    )


def with_names(table: MirroredTable, names: Mapping[str, str | None]) -> MirroredTable:
    """With its columns renamed at the source, or dropped where the name is None. Each keeps how it is treated."""

    def now(*columns: str) -> tuple[str, ...]:
        return tuple(filter(None, (names.get(name, name) for name in columns)))

    def keyed(pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        return tuple(sorted((new, value) for name, value in pairs for new in now(name)))

    source = table.source
    names = {old: new for old, new in names.items() if old in source.column_names}
    former = [(old, new and names.get(new, new)) for old, new in table.former_names]
    hashed = tuple(sorted(now(*table.hashed)))
    return table.but(
        source=source.but(
            columns=tuple(column.but(name=new) for column in source.columns for new in now(column.name)),
            primary_key=now(*source.primary_key),
            unique_keys=tuple(now(*key) for key in source.unique_keys if len(now(*key)) == len(key)),
        ),
        key=now(*table.key),
        excluded=now(*table.excluded),
        ignored=now(*table.ignored),
        hashed=hashed,
        hash_key=table.hash_key if hashed else None,
        masked=keyed(table.masked),
        indexes=tuple(sorted({now(*index) for index in table.indexes} - {()})),
        renamed=keyed(table.renamed),
        former_names=tuple(sorted([*former, *names.items()], key=itemgetter(0))),
        once_hidden=joined(table.once_hidden, tuple(name for name in table.hidden if name in names)),
    )


def renamed_like(earlier: Mirror, deployed: Definition) -> Mirror:
    """For a rollback: with the names that its columns have got since."""
    now = {table.name: table for table in deployed.tables} if isinstance(deployed, Mirror) else {}

    def renamed(table: MirroredTable, like: MirroredTable) -> MirroredTable:
        # Several columns may have had a name in turn. Those that had lost it by then are passed over.
        names = {
            name: new
            for name in table.source.column_names
            for new in _bearers(like, name)[len(_bearers(table, name)) :][:1]
        }
        table = with_names(table, names)
        kept = {name: new for name, new in like.renamed if name in names.values()}
        return table.but(renamed=tuple(sorted((kept | dict(table.renamed)).items())))

    return earlier.but(tables=tuple(renamed(t, now[t.name]) if t.name in now else t for t in earlier.tables))


def _bearers(table: MirroredTable, name: str) -> list[str | None]:
    """The present names of the columns that have lost this one, the earliest first."""
    return [new for old, new in table.former_names if old == name]


def in_present_names(pipeline: MirrorPipeline, deployed: Mirror | None, source: Database) -> MirrorPipeline:
    """A declaration that is spelled out, with the names that its columns have got since."""
    known = deployed.by_name if deployed else {}

    def present(declared: MirrorTable) -> MirrorTable:
        table = known.get(declared.name)
        if table and table.former_names:
            declared = _declared(declared, table, source)
        return _with_its_key(declared, table, source) if table and not declared.key else declared

    return pipeline.but(tables=tuple(map(present, pipeline.tables)))


def _with_its_key(declared: MirrorTable, table: MirroredTable, source: Database) -> MirrorTable:
    """One that was deployed without a primary key goes on as it is, whatever keys it has got since."""
    if not table.key:
        declared = declared.but()
        declared._stays_keyless = True
    elif not table.source.primary_key and table.key in (source.describe(table.name) or table.source).usable_keys:
        return declared.but(key=table.key)
    return declared


def _declared(declared: MirrorTable, table: MirroredTable, source: Database) -> MirrorTable:
    former, present = dict(reversed(table.former_names)), (source.describe(table.name) or table.source).column_names

    def now(*names: str) -> tuple[str, ...]:
        """A name that is in use again means the column that has it now."""
        return tuple(filter(None, (name if name in present else former.get(name, name) for name in names)))

    def hidden(*names: str) -> tuple[str, ...]:
        """That one too. One that has vanished may be among those left out, so its name stays, to be refused."""
        vanished = tuple(name for name in names if table.ignored and former.get(name, name) is None)
        return joined(now(*names), tuple(new for name in names for new in _bearers(table, name) if new), vanished)

    kept = {name: new for name, new in table.renamed if any(name == now for _, now in table.former_names)}
    check, totals = declared.check, declared.check.totals
    return declared.but(
        key=now(*declared.key),
        indexes=declared.indexes
        if declared.copies_indexes
        else tuple(filter(None, (now(*i) for i in declared.indexes))),
        exclude_columns=hidden(*declared.exclude_columns),
        hash_columns=hidden(*declared.hash_columns),
        mask_columns={new: mask for name, mask in declared.mask_columns.items() for new in hidden(name)},
        rename_columns=kept | {new: to for name, to in declared.rename_columns.items() for new in now(name)},
        check=check.but(
            exclude_columns=now(*check.exclude_columns),
            tolerance={new: most for name, most in check.tolerance.items() for new in now(name)},
            changed_at=next(iter(now(check.changed_at or "")), None),
            totals=totals and totals.but(by=next(iter(now(totals.by or "")), None), sum=now(*totals.sum)),
        ),
    )


def _in_live_order(table: MirroredTable, source: Database) -> MirroredTable:
    """So that a deploy finds nothing to change."""

    def types(described: Table) -> set[tuple[object, ...]]:
        return {(c.name, c.full_type, c.charset, c.collation, c.nullable) for c in described.columns}

    live = source.describe(table.name)
    if live is None or types(live) != types(table.source) or live.primary_key != table.source.primary_key:
        return table
    return table.but(source=live.but(instance=table.source.instance, parts=table.source.parts))


def _in_words(table: str, change: Followed) -> Iterator[str]:
    yield from (f"The source dropped {table}.{name}. The target keeps it." for name in change.dropped)
    yield from (f"The source renamed {table}.{old} to {new}." for old, new in change.renamed.items())
    for column in change.changed:
        yield f"The source changed {table}.{column.name} to {column.full_type}{'' if column.nullable else ' NOT NULL'}."
    yield from (f"The source added {table}.{column.name}, which is copied." for column in change.added)
    yield from (f"The source added {table}.{column.name}, which is left out." for column in change.left_out)
