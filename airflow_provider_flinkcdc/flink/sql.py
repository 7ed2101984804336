"""Flink SQL text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    """A backslash is an ordinary character in Flink's strings."""
    return "'" + text.replace("'", "''") + "'"


def create_table(name: str, columns: Mapping[str, str], options: Mapping[str, str], key: Iterable[str] = ()) -> str:
    """A table that lasts for one session. `columns` gives each name's type."""
    parts = [f"{identifier(column)} {type_}" for column, type_ in columns.items()]
    if key_list := ", ".join(map(identifier, key)):
        parts.append(f"PRIMARY KEY ({key_list}) NOT ENFORCED")
    settings = ", ".join(f"{literal(option)} = {literal(value)}" for option, value in options.items())
    return f"CREATE TEMPORARY TABLE {identifier(name)} ({', '.join(parts)}) WITH ({settings})"


def statement_set(inserts: Iterable[str]) -> str:
    return "STATEMENT SET BEGIN\n" + "".join(f"{insert};\n" for insert in inserts) + "END"
