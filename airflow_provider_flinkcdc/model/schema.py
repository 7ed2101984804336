"""Tables as a live database describes them. Revisions in the ledger store these."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import Field

from airflow_provider_flinkcdc.model.value import Value

STAMP = "flinkcdc stamp"
"""The type of a target's column that holds the time of a write. It is no engine's."""


class Column(Value):
    name: str
    type: str
    """The engine's bare type name, in lower case: `bigint`."""
    full_type: str
    """As it would stand in DDL: `bigint unsigned`, `enum('a','b')`."""
    nullable: bool = True
    length: int | None = None
    precision: int | None = None
    """Digits of a number, or bits of a BIT."""
    scale: int | None = None
    """Digits after the point, of a number or of a time's seconds."""
    charset: str | None = None
    collation: str | None = None
    generated: bool = False
    has_default: bool = False
    srid: int | None = None
    only_ascii: bool = Field(default=False, exclude=True)
    """Of a hash or a mask, which then fits any character set."""

    @classmethod
    def sample(cls, type_: str, words: str = "", **facts: object) -> Column:
        return cls.model_validate({"name": "sample", "type": type_, "full_type": type_ + words, **facts})

    @classmethod
    def of(cls, row: Sequence[object]) -> Column:
        """From the values of its stored fields, in their order."""
        stored = (name for name, field in cls.model_fields.items() if not field.exclude)
        return cls.model_validate(dict(zip(stored, row, strict=False)))


class Table(Value):
    name: str
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[tuple[str, ...], ...] = ()
    """Besides the primary key."""
    instance: str | None = None
    """Tells it from an earlier table of its name, where the log follows the table and not the name."""
    parts: tuple[str, ...] = ()
    """Its partitions. A revision has them only where the log brings none but those that a deploy has named."""
    home: str | None = None
    """The database or schema that a declaration names for it. `name` then begins with that, and a dot."""

    @property
    def bare_name(self) -> str:
        return self.name.removeprefix(f"{self.home}.") if self.home else self.name

    @property
    def usable_keys(self) -> list[tuple[str, ...]]:
        """Those that tell every row from all others, the primary one first."""
        required = {column.name for column in self.columns if not column.nullable}
        return [key for key in (self.primary_key, *self.unique_keys) if key and required.issuperset(key)]

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def column(self, name: str) -> Column:
        return self.columns[self.column_names.index(name)]
