"""A user's script: read and checked offline, given its credentials at the last moment, and blamed by line."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from airflow_provider_flinkcdc.flink.sql_session import StatementRefused
from airflow_provider_flinkcdc.flink.statements import Statement, split
from airflow_provider_flinkcdc.flink.tokens import mistake
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Rejected
from airflow_provider_flinkcdc.pipelines.custom.credentials import CONN_ID, find_login, secrets_in, with_credentials

_IN_MEMORY_CATALOG = "default_catalog"
_SESSION_COMMAND = re.compile(r"(?:SET|RESET|USE|ADD|REMOVE|LOAD|UNLOAD|(?:CREATE|ALTER|DROP) CATALOG)\b")
_DEFINITION = re.compile(
    r"(?:CREATE (?:OR REPLACE )?|REPLACE |ALTER |DROP )(?P<temporary>TEMPORARY (?:SYSTEM )?)?"
    r"(?P<kind>TABLE|VIEW|FUNCTION|DATABASE|CATALOG) (?:IF (?:NOT )?EXISTS )?"
)
_JAVA_CLASS = re.compile(r"^(?:\w+\.)+(?=\w+(?:Exception|Error)\b)")
# The parser lists every token that could have come next, often hundreds.
_LONG_LIST = re.compile(r" Was expecting one of: .{120,}")


@dataclass(frozen=True)
class UserScript:
    source: str
    statements: tuple[Statement, ...]

    @classmethod
    def read(cls, text: str, source: str, variables: Mapping[str, object], *, skip_queries: bool = False) -> UserScript:
        """Raises `DeclarationError` for whatever is wrong that can be seen without a server."""
        statements = split(text, source, variables)
        if statements and statements[-1].opening in ("QUIT", "EXIT"):
            statements.pop()
        if skip_queries and any(statement.starts_a_job for statement in statements):
            statements = [statement for statement in statements if not statement.is_query]
        if not statements:
            raise DeclarationError(f"{source} holds no statement.")
        script = cls(source, tuple(statements))
        for statement, session_only in zip(statements, script.session_only, strict=True):
            if statement.is_query:
                raise statement.mistake(
                    "Nothing would receive this query's rows. INSERT them into a table: one whose 'connector' is "
                    "'print' shows them in the TaskManager's output."
                )
            if find_login(statement) and not session_only:
                raise statement.mistake(
                    f"This table's catalog would store the password that '{CONN_ID}' stands for. "
                    "Write CREATE TEMPORARY TABLE."
                )
        return script

    @cached_property
    def fingerprint(self) -> str:
        """Comments, spacing and line ends do not change it. Take it before the credentials are in."""
        terms = [[term.text for term in statement.terms] for statement in self.statements]
        return hashlib.sha256(ascii(terms).encode()).hexdigest()

    @cached_property
    def session_only(self) -> tuple[bool, ...]:
        """For each statement, whether what it sets or defines ends with the session, so that a new one needs it too."""
        return tuple(_session_only(self.statements))

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple({secret for statement in self.statements for secret in secrets_in(statement)})

    def with_credentials(self, connections: Connections, *, by_our_jar: bool = False) -> UserScript:
        """Never stored or shown."""
        statements = (with_credentials(each, connections, by_our_jar=by_our_jar) for each in self.statements)
        return replace(self, statements=tuple(statements))

    def blame(self, index: int, refusal: StatementRefused, member: Statement | None = None) -> FlinkCdcError:
        """Flink's refusal of a statement, as an error at the script's line."""
        statement = member or self.statements[index]
        reason = plain(_LONG_LIST.sub("", refusal.reason))
        if refusal.table:
            # Flink looks at a table's options only when a statement uses it.
            for earlier in reversed(self.statements[:index]):
                if (name := defined_name(earlier)) and f".{refusal.table}".endswith(f".{'.'.join(name)}"):
                    return Rejected(f"{earlier.place}: Line {statement.line} cannot use this table. {reason}")
        if refusal.line:
            return mistake(self.source, statement.script_line(refusal.line), reason)
        return Rejected(f"{statement.place}: {reason}")


def plain(cause: str) -> str:
    """Without the Java exception's package."""
    return _JAVA_CLASS.sub("", cause)


def defined_name(statement: Statement) -> tuple[str, ...]:
    """The parts of the name that a CREATE, ALTER or DROP is about; none for any other statement."""
    definition = _DEFINITION.match(statement.opening)
    return dotted_name(statement, len(definition[0].split())) if definition else ()


def dotted_name(statement: Statement, start: int) -> tuple[str, ...]:
    terms = statement.terms[start : start + 5]
    parts = [term.value for term in terms[:1]]
    for dot, part in zip(terms[1::2], terms[2::2], strict=False):
        if dot.text != ".":
            break
        parts.append(part.value)
    return tuple(parts)


def _session_only(statements: Sequence[Statement]) -> Iterator[bool]:
    in_memory, current = {_IN_MEMORY_CATALOG}, _IN_MEMORY_CATALOG
    for statement in statements:
        opening, name = statement.opening, defined_name(statement)
        if opening.startswith("USE CATALOG "):
            current = statement.terms[2].value
        elif opening.startswith("USE ") and len(database := dotted_name(statement, 1)) == 2:
            current = database[0]
        elif opening.startswith("CREATE CATALOG ") and "'generic_in_memory'" in statement.text:
            in_memory.update(name)
        if _SESSION_COMMAND.match(opening):
            yield True
        elif definition := _DEFINITION.match(opening):
            is_qualified = len(name) == (2 if definition["kind"] == "DATABASE" else 3)
            yield bool(definition["temporary"]) or (name[0] if is_qualified else current) in in_memory
        else:
            yield False
