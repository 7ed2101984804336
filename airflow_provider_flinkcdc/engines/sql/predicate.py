"""A user's `where`: one SQL expression, and nothing more."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from airflow_provider_flinkcdc.engines.registry import engine_named
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.errors import DeclarationError

if TYPE_CHECKING:
    from sqlglot import exp
    from sqlglot.dialects import Dialect
    from sqlglot.tokenizer_core import Token

MAX_LENGTH = 100_000
MAX_DEPTH = 20
# The parser tries two readings of `DATE(...)` and of a JOIN, so each one can double its work.
MAX_TYPE_DEPTH = 4
MAX_JOINS = 8

_FORBIDDEN = {
    "SEMICOLON": "a `;`",
    "COLON_EQ": "an assignment",
    "HEREDOC_STRING": "a dollar quote",
    "HINT": "a comment",
}


_UNSTEADY_WORDS = {
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "sysdate", "systimestamp"),
    *("utc_date", "utc_time", "utc_timestamp", "current_user", "session_user", "rownum"),
}
_UNSTEADY_CALLS = {
    *("now", "curdate", "curtime", "getdate", "getutcdate", "sysdatetime", "sysutcdatetime", "sysdatetimeoffset"),
    *("clock_timestamp", "statement_timestamp", "transaction_timestamp", "timeofday", "current_setting"),
    *("rand", "random", "uuid", "uuid_short", "newid", "gen_random_uuid", "sleep", "connection_id", "user"),
}
_MOVING_TIMES = {"now", "today", "yesterday", "tomorrow"}
"""PostgreSQL reads these as times."""


class ColumnUse(NamedTuple):
    """A place where a predicate names a column."""

    name: str
    is_quoted: bool
    span: slice
    """Of the name, with its table's if it has one."""
    table: str
    candidates: frozenset[str]
    """The tables of the subqueries around it."""


class _Fault(Exception):
    pass


def one_expression(where: str, engine: EngineName) -> str:
    """`where` in parentheses, once it is certain that nothing in it can reach outside them on that engine."""
    columns_in(where, engine)
    return f"({where.strip()})"


@lru_cache(maxsize=16)
def columns_in(where: str, engine: EngineName) -> tuple[ColumnUse, ...]:
    """In the order of the text. Raises `DeclarationError` unless it is one expression."""
    try:
        uses = {use.span.start: use for use in _uses(_parsed(where, engine))}
    except _Fault as fault:
        raise DeclarationError(f"`where` must be one SQL expression, and this one {fault}.") from None
    return tuple(uses[start] for start in sorted(uses))


class Reach(NamedTuple):
    """What a condition rests on, besides its row."""

    outside: str | None
    """In words, if it plainly does."""
    functions: frozenset[str]
    """Those that only the server knows, in lower case."""


def reach_of(row_filter: str, engine: EngineName) -> Reach:
    """Raises `DeclarationError` unless it is one expression."""
    from sqlglot import exp

    try:
        tree = _parsed(row_filter, engine)
    except _Fault as fault:
        raise DeclarationError(f"`row_filter` must be one SQL expression, and this one {fault}.") from None
    functions = frozenset(call.name.lower() for call in tree.find_all(exp.Anonymous))
    if tree.find(exp.Query):
        return Reach("has a subquery", functions)
    if tree.find(exp.Parameter, exp.SessionParameter, exp.Placeholder):
        return Reach("has a variable", functions)
    words = [token.text.lower() for token in _dialect(engine).tokenize(row_filter)]
    columns = {column.name.lower() for column in tree.find_all(exp.Column)} - _UNSTEADY_WORDS
    calls = {word for word, following in zip(words, [*words[1:], ""], strict=True) if following == "("}
    bare = {name for name, *rest in zip(words, words[1:], words[2:], strict=False) if rest == ["(", ")"]}
    texts = {literal.name.lower() for literal in tree.find_all(exp.Literal)}
    unsteady = (
        (calls & _UNSTEADY_CALLS)
        | (bare & {"unix_timestamp"})
        | ({*words} - texts - columns) & _UNSTEADY_WORDS
        | {"age" for call in tree.find_all(exp.Anonymous) if call.name.lower() == "age" and len(call.expressions) < 2}
        | ({literal.name.lower() for literal in tree.find_all(exp.Literal) if _may_be_a_time(literal)} & _MOVING_TIMES)
    )
    return Reach(f"depends on `{min(unsteady)}`" if unsteady else None, functions)


def _may_be_a_time(literal: exp.Literal) -> bool:
    from sqlglot import exp

    return isinstance(literal.parent, exp.Cast | exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between)


def require_contained(where: str, engine: EngineName) -> None:
    """For an engine that it was not written for, where strings and comments may end elsewhere."""
    try:
        _tokens(f"({where})", _dialect(engine))
    except _Fault as fault:
        raise DeclarationError(f"`where` must run on both sides, and for {engine} this one {fault}.") from None


def _dialect(engine: EngineName) -> Dialect:
    from sqlglot.dialects import Dialect

    return Dialect.get_or_raise(engine_named(engine).sqlglot_dialect)


def _parsed(where: str, engine: EngineName) -> exp.Expr:
    from sqlglot import ParseError

    if len(where) > MAX_LENGTH:
        raise _Fault(f"is longer than {MAX_LENGTH:,} characters")
    if not where.strip():
        raise _Fault("is empty")
    dialect, text = _dialect(engine), f"({where})"
    try:
        trees: list[exp.Expr | None] = dialect.parser().parse(_tokens(text, dialect), text)
    except ParseError as error:
        near = next((each["highlight"] for each in error.errors if each["highlight"]), "")
        raise _Fault(f"cannot be read as {engine}'s SQL{f' near `{near[:40]}`' * bool(near)}") from None
    except RecursionError:
        raise _Fault("is nested too deeply") from None
    (tree,) = filter(None, trees)
    return tree


def _tokens(text: str, dialect: Dialect) -> list[Token]:
    from sqlglot import TokenError

    # Where such a string ends depends on the server's settings.
    if re.search(r"""\\['"]""", text):
        raise _Fault("has a backslash before a quote; write a quote inside a string as two quotes")
    try:
        tokens: list[Token] = dialect.tokenize(text)
    except TokenError:
        raise _Fault("leaves a quote or a comment open") from None
    for token, end_of_last in zip(tokens, [-1, *(token.end for token in tokens)], strict=False):
        if token.comments or text[end_of_last + 1 : token.start].strip():
            raise _Fault("has a comment")
        if token.token_type.name in _FORBIDDEN:
            raise _Fault(f"has {_FORBIDDEN[token.token_type.name]}")
    if sum(token.token_type.name == "JOIN" for token in tokens) > MAX_JOINS:
        raise _Fault(f"has more than {MAX_JOINS} joins")
    _vet_nesting(tokens, dialect)
    return tokens


def _vet_nesting(tokens: Sequence[Token], dialect: Dialect) -> None:
    """The first parenthesis, which is ours, must be closed by the last token."""
    after_a_type: list[bool] = []
    for place, token in enumerate(tokens):
        if token.token_type.name in ("L_PAREN", "L_BRACKET"):
            after_a_type.append(place > 0 and tokens[place - 1].token_type in dialect.parser_class.TYPE_TOKENS)
        elif token.token_type.name in ("R_PAREN", "R_BRACKET"):
            after_a_type.pop()
        if bool(after_a_type) == (token is tokens[-1]):
            raise _Fault("has unbalanced parentheses")
        if len(after_a_type) > MAX_DEPTH + 1:
            raise _Fault(f"is nested more than {MAX_DEPTH} deep")
        if sum(after_a_type) > MAX_TYPE_DEPTH:
            raise _Fault(f"nests calls that are named like a type, such as DATE(), more than {MAX_TYPE_DEPTH} deep")


def _uses(tree: exp.Expr) -> Iterator[ColumnUse]:
    from sqlglot import exp

    pending: list[tuple[exp.Expr, frozenset[str]]] = [(tree, frozenset())]
    while pending:
        node, candidates = pending.pop()
        if isinstance(node, exp.Select):
            read = (part.this for part in node.iter_expressions() if isinstance(part, exp.From | exp.Join))
            candidates |= {table.name if isinstance(table, exp.Table) else "" for table in read}
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier) and "start" in node.this.meta:
            # Positions count the parenthesis that was put before the text.
            span = slice(node.parts[0].meta["start"] - 1, node.this.meta["end"])
            yield ColumnUse(node.name, node.this.quoted, span, node.table, candidates)
        pending += ((child, candidates) for child in node.iter_expressions())
