"""The tables that a statement names, and the columns that it declares. No parser of SQL knows Flink's dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.flink.tokens import Token
from airflow_provider_flinkcdc.pipelines.custom.flows import hinted_options
from airflow_provider_flinkcdc.pipelines.custom.user_script import dotted_name

_ENDS_FROM = {"WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT"}
_NO_TABLE = {"SELECT", "WITH", "VALUES", "TABLE", "LATERAL", "UNNEST"}
_NO_COLUMN = {"PRIMARY", "UNIQUE", "CONSTRAINT", "WATERMARK", "PERIOD"}
_ENDS_TYPE = {"NOT", "NULL", "PRIMARY", "CONSTRAINT", "COMMENT"}
_GENERIC_TYPES = {"ROW", "MAP", "ARRAY", "MULTISET"}


class Mention(NamedTuple):
    name: tuple[str, ...]
    options: dict[str, str]
    """Those of its hint."""


@dataclass
class _Level:
    """The statement, or what is in one pair of brackets."""

    is_query: bool = False
    in_from: bool = False


def mention_at(statement: Statement, start: int) -> Mention:
    name = dotted_name(statement, start)
    options = hinted_options(statement.terms[start + 2 * len(name) - 1 :])
    return Mention(tuple(part.strip('"') for part in name), options)


def tables_read(statement: Statement, start: int = 0) -> Iterator[Mention]:
    """From that term on. The names that a WITH gives to queries are left out."""
    terms = statement.terms
    words = [term.text.upper() for term in terms]
    own = {(terms[at].value.strip('"'),) for at in range(start + 1, len(terms)) if _names_a_query(words, at)}
    levels, expects_table = [_Level()], False
    for at in range(start, len(terms)):
        word, level = words[at], levels[-1]
        is_name = terms[at].kind in ("word", "name", "double_quoted") and word not in _NO_TABLE
        if expects_table and is_name and (mention := mention_at(statement, at)).name not in own:
            yield mention
        if word in ("(", "["):
            levels.append(_Level(in_from=expects_table and words[at - 1] != "TABLE"))
        elif word in (")", "]") and len(levels) > 1:
            levels.pop()
        elif word == "SELECT":
            level.is_query, level.in_from = True, False
        elif word in _ENDS_FROM or word in ("WITH", "VALUES"):
            level.in_from = False
        # EXTRACT, TRIM and IS DISTINCT have a FROM too.
        opens_from = word == "FROM" and level.is_query and words[at - 1] != "DISTINCT"
        level.in_from |= opens_from
        expects_table = opens_from or word in ("JOIN", "TABLE") or (word in ("(", ",") and levels[-1].in_from)


def _names_a_query(words: Sequence[str], at: int) -> bool:
    if words[at - 1] not in ("WITH", "RECURSIVE", ","):
        return False
    after = words.index(")", at) + 1 if words[at + 1 : at + 2] == ["("] and ")" in words[at:] else at + 1
    return words[after : after + 2] == ["AS", "("]


def columns_declared(statement: Statement) -> dict[str, str]:
    """Of a CREATE TABLE, the types of the columns that are stored."""
    columns = {}
    for entry in _entries(statement):
        words = [token.text.upper() for token in entry if token.kind != "space"]
        if len(words) > 1 and words[0] not in _NO_COLUMN and words[1] != "AS" and "METADATA" not in words[2:]:
            name, *rest = entry
            ends = (at for at, token, depth in _nested(rest) if not depth and token.text.upper() in _ENDS_TYPE)
            columns[name.value] = " ".join("".join(token.text for token in rest[: next(ends, None)]).split())
    return columns


def _entries(statement: Statement) -> Iterator[list[Token]]:
    """What stands between the commas of the list of columns."""
    entry: list[Token] = []
    for _, token, depth in _nested(statement.tokens):
        if not depth and token.text.upper() in ("WITH", "AS", "LIKE", "PARTITIONED", "DISTRIBUTED"):
            return
        if (depth, token.text) in ((1, ","), (0, ")")):
            yield entry
            entry = []
        elif depth and (entry or token.kind != "space"):
            entry.append(token)


def _nested(tokens: Sequence[Token]) -> Iterator[tuple[int, Token, int]]:
    """Each with its place, and the number of brackets around it. Those of `MAP<INT, INT>` count."""
    closers: list[str] = []
    previous = ""
    for at, token in enumerate(tokens):
        if closers and token.text == closers[-1]:
            closers.pop()
        yield at, token, len(closers)
        if token.text in ("(", "[") or (token.text == "<" and previous in _GENERIC_TYPES):
            closers.append({"(": ")", "[": "]", "<": ">"}[token.text])
        previous = previous if token.kind == "space" else token.text.upper()
