"""`'airflow.conn-id'` in a WITH clause: found, and replaced by the options that the connection stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from airflow_provider_flinkcdc.engines.registry import connector_options, connectors
from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.flink.tokens import Token, mistake
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.secrets import is_secret

CONN_ID = "airflow.conn-id"

_MEANT_AS_CONN_ID = re.compile(r"airflow.conn(ection)?(.?id)?", re.IGNORECASE)


@dataclass(frozen=True)
class Login:
    """A WITH clause that names a connection. Finding one needs no connection, so a script can be checked offline."""

    conn_id: str
    line: int
    connector: tuple[str, str]
    own_options: tuple[tuple[Token, Token], ...]
    span: slice
    """The statement's tokens between the clause's parentheses."""


def find_login(statement: Statement) -> Login | None:
    mentions = [key for key, _ in _assignments(statement) if _MEANT_AS_CONN_ID.fullmatch(key.value)]
    if not mentions:
        return None
    line = mentions[0].line
    if [key.value for key in mentions] != [CONN_ID]:
        raise mistake(statement.source, line, f"The option is spelled '{CONN_ID}', and is given once.")
    span = _with_clause(statement)
    if span is None or mentions[0] not in statement.tokens[span]:
        raise mistake(statement.source, line, f"'{CONN_ID}' belongs in the WITH clause of a new table or catalog.")
    pairs = _options(replace(statement, tokens=statement.tokens[span]))
    given = {key.value: value.value for key, value in pairs}
    naming_option = "type" if statement.opening.startswith("CREATE CATALOG") else "connector"
    name = given.get(naming_option, "")
    if (naming_option, name) not in connectors():
        known = [known for option, known in connectors() if option == naming_option]
        raise mistake(
            statement.source,
            line,
            f"'{CONN_ID}' works where '{naming_option}' is {' or '.join(map(literal, known))}, and here it is "
            f"{literal(name) if name else 'not given'}.{did_you_mean(name, known)}",
        )
    own = tuple((key, value) for key, value in pairs if key.value not in (CONN_ID, "username", "password"))
    return Login(given[CONN_ID], line, (naming_option, name), own, span)


def with_credentials(statement: Statement, connections: Connections, *, by_our_jar: bool = False) -> Statement:
    login = find_login(statement)
    if login is None:
        return statement
    try:
        address = connections.database(login.conn_id)
        own = {key.value: value.value for key, value in login.own_options}
        supplied = connector_options(login.connector, address, own, by_our_jar=by_our_jar)
    except DeclarationError as error:
        raise mistake(statement.source, login.line, str(error)) from None
    return _with_options(statement, login.span, login.own_options, supplied, login.line)


def options_of(statement: Statement) -> dict[str, str]:
    span = _with_clause(statement)
    clause = replace(statement, tokens=statement.tokens[span or slice(0)])
    return {key.value: value.value for key, value in _assignments(clause)}


def with_defaults(statement: Statement, defaults: Mapping[str, str]) -> Statement:
    span = _with_clause(statement)
    if span is None:
        return statement
    own = tuple(_options(replace(statement, tokens=statement.tokens[span])))
    return _with_options(statement, span, own, defaults, own[-1][1].line)


def _with_options(
    statement: Statement, span: slice, own: tuple[tuple[Token, Token], ...], defaults: Mapping[str, str], line: int
) -> Statement:
    own_keys = {key.value for key, _ in own}
    added = [
        (Token("string", literal(key), line), Token("string", literal(value), line))
        for key, value in defaults.items()
        if key not in own_keys
    ]
    clause = []
    for key, value in (*own, *added):
        clause += [key, Token("symbol", "=", key.line), value, Token("symbol", ",", key.line)]
    tokens = statement.tokens
    return replace(statement, tokens=(*tokens[: span.start], *clause[:-1], *tokens[span.stop :]))


def secrets_in(statement: Statement) -> Iterator[str]:
    for key, value in _assignments(statement):
        if value.kind == "string" and is_secret(key.value, value.value):
            # Flink's parser quotes a token with Java's escapes.
            yield from (value.value, re.sub(r"""(['"\\])""", r"\\\1", value.text[1:-1]))


def _assignments(statement: Statement) -> Iterator[tuple[Token, Token]]:
    terms = statement.terms
    for key, sign, value in zip(terms, terms[1:], terms[2:], strict=False):
        if key.kind == "string" and sign.text == "=":
            yield key, value


def _with_clause(statement: Statement) -> slice | None:
    if not statement.opening.startswith(("CREATE ", "REPLACE ")):
        return None
    depth, previous, start = 0, "", None
    for index, token in enumerate(statement.tokens):
        if token.text == "(" and depth == 0 and previous == "WITH":
            start = index + 1
        elif token.text == ")" and start:
            return slice(start, index)
        depth += (token.text == "(") - (token.text == ")")
        previous = previous if token.kind == "space" else token.text.upper()
    return None


def _options(clause: Statement) -> list[tuple[Token, Token]]:
    """Read strictly, so that Flink never has a syntax error to report next to a password."""
    terms = clause.terms
    for index, term in enumerate(terms):
        if (term.kind if index % 2 == 0 else term.text) != ("string", "=", "string", ",")[index % 4]:
            raise mistake(clause.source, term.line, "Options are written 'key' = 'value', with commas between them.")
    if len(terms) % 4 != 3:
        raise mistake(clause.source, terms[-1].line, "The WITH clause must end with an option's quoted value.")
    return list(zip(terms[::4], terms[2::4], strict=True))
