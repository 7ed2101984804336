"""`'airflow.conn-id'` in a WITH clause: for each connector, the options that a connection stands for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.flink.tokens import Token, mistake
from airflow_provider_flinkcdc.jobs.mysql.jdbc import host, port, ssl_mode
from airflow_provider_flinkcdc.model.connections import Connections, DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean

CONN_ID = "airflow.conn-id"

Options = dict[str, str]

_MEANT_AS_CONN_ID = re.compile(r"airflow.conn(ection)?(.?id)?", re.IGNORECASE)
_SECRET_OPTION = re.compile(r"password|secret|token|jaas|api[.-]?key", re.IGNORECASE)
_JDBC_SCHEMES = {"mysql": "jdbc:mysql", "postgres": "jdbc:postgresql"}


def _server_url(address: DatabaseAddress) -> str:
    return f"{_JDBC_SCHEMES[address.engine]}://{host(address)}:{port(address)}"


def _tls(address: DatabaseAddress) -> Options:
    """The drivers' own properties. `ssl_ca` is a file on another machine, so they verify by the JVM's trust store."""
    if address.engine == "mysql":
        return {"sslMode": ssl_mode(address), "allowPublicKeyRetrieval": "false" if address.ssl_ca else "true"}
    verified = {"sslmode": "verify-full", "sslfactory": "org.postgresql.ssl.DefaultJavaSSLFactory"}
    return verified if address.ssl_ca else {}


def _jdbc(address: DatabaseAddress) -> Options:
    tuning = {"characterEncoding": "UTF-8", "rewriteBatchedStatements": "true"} if address.engine == "mysql" else {}
    url = f"{_server_url(address)}/{quote(address.database, safe='')}?{urlencode(_tls(address) | tuning)}"
    return {"url": url.removesuffix("?")}


def _jdbc_catalog(address: DatabaseAddress) -> Options:
    if address.ssl_ca:
        raise DeclarationError(
            f"A JDBC catalog takes no TLS options, so it cannot honour `ssl_ca` of connection {address.conn_id}. "
            "Declare its tables with the `jdbc` connector instead."
        )
    return {"base-url": _server_url(address), "default-database": address.database}


def _mysql_cdc(address: DatabaseAddress) -> Options:
    return {
        "hostname": host(address),
        "port": str(port(address)),
        # The connector takes it for a pattern.
        "database-name": re.escape(address.database),
        "debezium.database.ssl.mode": ssl_mode(address).lower(),
        **{f"jdbc.properties.{name}": value for name, value in _tls(address).items()},
    }


def _postgres_cdc(address: DatabaseAddress) -> Options:
    tls = {f"debezium.database.{name}": value for name, value in _tls(address).items()}
    return {"hostname": host(address), "port": str(port(address)), "database-name": address.database, **tls}


# By the option that names the connector, its name, and the connection's engine. All of them take `username` and
# `password` besides.
_ADDRESS_OPTIONS: Mapping[tuple[str, str], Mapping[Engine, Callable[[DatabaseAddress], Options]]] = {
    ("connector", "jdbc"): {"mysql": _jdbc, "postgres": _jdbc},
    ("connector", "mysql-cdc"): {"mysql": _mysql_cdc},
    ("connector", "postgres-cdc"): {"postgres": _postgres_cdc},
    ("type", "jdbc"): {"mysql": _jdbc_catalog, "postgres": _jdbc_catalog},
}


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
    if (naming_option, name) not in _ADDRESS_OPTIONS:
        known = [known for option, known in _ADDRESS_OPTIONS if option == naming_option]
        raise mistake(
            statement.source,
            line,
            f"'{CONN_ID}' works where '{naming_option}' is {' or '.join(map(literal, known))}, and here it is "
            f"{literal(name) if name else 'not given'}.{did_you_mean(name, known)}",
        )
    own = tuple((key, value) for key, value in pairs if key.value not in (CONN_ID, "username", "password"))
    return Login(given[CONN_ID], line, (naming_option, name), own, span)


def with_credentials(statement: Statement, connections: Connections) -> Statement:
    login = find_login(statement)
    if login is None:
        return statement
    try:
        supplied = _supplied(login, connections.database(login.conn_id))
    except DeclarationError as error:
        raise mistake(statement.source, login.line, str(error)) from None
    own_keys = {key.value for key, _ in login.own_options}
    added = [
        (Token("string", literal(key), login.line), Token("string", literal(value), login.line))
        for key, value in supplied.items()
        if key not in own_keys
    ]
    clause = []
    for key, value in (*login.own_options, *added):
        clause += [key, Token("symbol", "=", key.line), value, Token("symbol", ",", key.line)]
    tokens = statement.tokens
    return replace(statement, tokens=(*tokens[: login.span.start], *clause[:-1], *tokens[login.span.stop :]))


def secrets_in(statement: Statement) -> Iterator[str]:
    for key, value in _assignments(statement):
        if value.kind == "string" and _SECRET_OPTION.search(key.value):
            # Flink's parser quotes a token with Java's escapes.
            yield from (value.value, re.sub(r"""(['"\\])""", r"\\\1", value.text[1:-1]))


def _supplied(login: Login, address: DatabaseAddress) -> Options:
    by_engine = _ADDRESS_OPTIONS[login.connector]
    if address.engine not in by_engine:
        needs = f"{login.connector[1]} needs a {' or '.join(by_engine)} connection"
        raise DeclarationError(f"{needs}, and {login.conn_id} is {address.engine}.")
    return by_engine[address.engine](address) | {"username": address.user, "password": address.password}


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
