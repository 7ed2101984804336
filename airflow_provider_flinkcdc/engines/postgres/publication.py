"""Which tables a pipeline publishes, and how.

PostgreSQL refuses an application's UPDATE or DELETE of a published table that has no replica identity. So a table that
lacks a fitting one gets FULL in the transaction that publishes it. A new partition does not inherit that, so such a
table's partitions are published one by one, and the table itself never.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from airflow_provider_flinkcdc.engines.sql.database import Database, remembered
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

_FIRST_TO_WANT_GENERATED_COLUMNS = 180000


@dataclass(frozen=True)
class _Relation:
    id: int
    parent: int | None
    quoted: str
    schema: str
    kind: str
    is_logged: bool
    has_full_identity: bool
    identity: list[str]
    """The columns of the old row that the log has otherwise."""
    is_owned: bool
    is_readable: bool
    hides_rows: bool
    has_deferrable_key: bool
    has_heirs: bool
    is_published_in_part: bool

    def identifies(self, table: MirroredTable) -> bool:
        return self.has_full_identity or (bool(table.key) and {*table.key} <= {*self.identity})


def additions(publication: str, mirror: Mirror, database: Database) -> Iterator[str]:
    """A table that is dropped from the pipeline stays published: the deploy may yet be undone."""
    query = "SELECT prrelid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE pubname = %s"
    published = {oid for (oid,) in database.rows(query, [publication])}
    for table in mirror.tables:
        own, leaves = _tree(database, table)
        is_whole = own.kind == "p" and bool(table.key) and table.key == table.source.primary_key
        for leaf in leaves:
            statements = []
            if not leaf.identifies(table):
                statements.append(_full_identity(leaf))
            if not is_whole and leaf.id not in published:
                statements.append(f"ALTER PUBLICATION {publication} ADD TABLE ONLY {leaf.quoted}")
            if statements:
                yield "; ".join(statements)
        if is_whole and own.id not in published:
            yield f"ALTER PUBLICATION {publication} ADD TABLE {own.quoted}"


def _full_identity(table: _Relation) -> str:
    """The application queues behind the second lock, so that is not waited for. The first makes autovacuum yield."""
    return (
        f"LOCK ONLY {table.quoted} IN SHARE UPDATE EXCLUSIVE MODE; SET LOCAL lock_timeout = '200ms';"
        f" ALTER TABLE {table.quoted} REPLICA IDENTITY FULL"
    )


def problems(mirror: Mirror, database: Database) -> Iterator[Problem]:
    user = database.quote(database.address.user)
    mirrored = {int(table.source.instance or 0): table.name for table in mirror.tables}
    for table in mirror.tables:
        own, leaves = _tree(database, table)
        name, relation = f"`{table.name}`", database.relation(table.name)
        if own.schema != (table.source.home or database.schema):
            message = f"{name} is in the schema {own.schema}, and the pipeline reads {database.schema}."
            yield Problem(message=message, fix=f"Declare `schema: {own.schema}` for it.")
        if whole := next((mirrored[each] for each in _ancestors(database, own) if each in mirrored), None):
            yield Problem(
                message=f"{name} is a partition of `{whole}`, which is mirrored too.", fix="Mirror one of them."
            )
        if own.has_heirs:
            message = f"{name} has tables that inherit from it, whose rows a query shows and its log does not."
            yield Problem(message=message, fix="Mirror those, and gather them with `match`.")
        if not own.is_readable:
            yield Problem(message=f"{user} may not read {name}.", fix=f"Run: GRANT SELECT ON {relation} TO {user};")
        if own.hides_rows:
            message = f"Row security hides rows of {name} from a copy, and not from the log."
            yield Problem(message=message, fix=f"Run: ALTER ROLE {user} BYPASSRLS;")
        if own.has_deferrable_key:
            message = f"The primary key of {name} is deferrable, so the log can give two rows one key, and lose one."
            yield Problem(message=message, fix="Create it again without DEFERRABLE.")
        for part in {each.id: each for each in (own, *leaves)}.values():
            yield from _part_problems(name if part is own else f"{part.quoted}, a partition of {name},", part, user)
        if not own.has_deferrable_key and any(not leaf.identifies(table) for leaf in leaves):
            yield _identity_problem(table, database, any(each.is_published_in_part for each in (own, *leaves)))


def _part_problems(name: str, part: _Relation, user: str) -> Iterator[Problem]:
    if part.kind == "f" and part.parent:
        yield Problem(message=f"{name} is a foreign table, and has no log.", fix="Gather the others with `match`.")
    if not part.is_logged:
        yield Problem(message=f"{name} is not logged.", fix=f"Run: ALTER TABLE {part.quoted} SET LOGGED;")
    if not part.is_owned:
        fix = f"Run: ALTER TABLE {part.quoted} OWNER TO {user}; Or grant {user} its owner's role."
        yield Problem(message=f"Only its owner may publish {name.removesuffix(',')}.", fix=fix)


def _identity_problem(table: MirroredTable, database: Database, is_published_in_part: bool) -> Problem:
    if is_published_in_part:
        return Problem(
            message=f"`{table.name}` would need REPLICA IDENTITY FULL, and another publication lists some of its"
            " columns, so the server would refuse its updates.",
            fix="Mirror it by the key that is its replica identity.",
        )
    is_computed = any(column.generated for column in table.source.columns)
    if is_computed and int(database.rows("SHOW server_version_num")[0][0]) >= _FIRST_TO_WANT_GENERATED_COLUMNS:
        message = f"`{table.name}` has generated columns, and is not mirrored by a primary key, so this server would"
        return Problem(message=f"{message} refuse its updates once it is published.", fix="Give it a primary key.")
    return Problem(
        message=f"The log would not say which row of `{table.name}` has changed, so the deploy sets its"
        " REPLICA IDENTITY to FULL.",
        fix="Its updates and deletes then log the whole old row. Mirrored by a primary key, it would need none.",
        warning=True,
    )


def _tree(database: Database, table: MirroredTable) -> tuple[_Relation, list[_Relation]]:
    """The table, and those that hold its rows."""
    relations, children = _relations(database)
    own = relations.get(int((database.describe(table.name) or table.source).instance or 0))
    if own is None:
        raise Rejected(f"{database.address}: `{table.name}` has just been dropped or replaced. Run this again.")
    leaves, pending = [], [own]
    while pending:
        relation = pending.pop()
        pending += children.get(relation.id, [])
        leaves += [relation] * (relation.kind == "r" or (relation.kind == "f" and relation is not own))
    return own, sorted(leaves, key=lambda leaf: leaf.id)


def _ancestors(database: Database, relation: _Relation) -> Iterator[int]:
    while relation.parent:
        yield relation.parent
        relation = _relations(database)[0][relation.parent]


@remembered
def _relations(database: Database) -> tuple[dict[int, _Relation], dict[int | None, list[_Relation]]]:
    """By id, and by their parent's."""
    rows = database.rows(
        "SELECT c.oid, (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition),"
        " format('%I.%I', n.nspname, c.relname), n.nspname::text, c.relkind::text, c.relpersistence = 'p',"
        " c.relreplident = 'f', ARRAY(SELECT a.attname::text FROM pg_index i JOIN pg_attribute a"
        "  ON a.attrelid = i.indrelid AND a.attnum = ANY((i.indkey::int2[])[:i.indnkeyatts - 1])"
        "  WHERE i.indrelid = c.oid AND i.indimmediate"
        "  AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END),"
        " pg_has_role(c.relowner, 'usage'), has_any_column_privilege(c.oid, 'SELECT'), row_security_active(c.oid),"
        " EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),"
        " c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),"
        " EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = c.oid AND to_jsonb(r) ->> 'prattrs' IS NOT NULL)"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
        " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_'"
    )
    relations = {row[0]: _Relation(*row) for row in rows}
    children: dict[int | None, list[_Relation]] = {}
    for relation in relations.values():
        children.setdefault(relation.parent, []).append(relation)
    return relations, children
