"""A script's statements, each of which knows its lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from airflow_provider_flinkcdc.flink.tokens import Token, mistake, pieces
from airflow_provider_flinkcdc.flink.variables import MAX_CHARACTERS, Variables
from airflow_provider_flinkcdc.model.errors import DeclarationError

_LINE_BREAK = re.compile(r"\r\n?|\n")
_SET_OPENING = re.compile(r"(?:EXECUTE |EXPLAIN [A-Z_, ]*?)?STATEMENT SET BEGIN\b")
_JOB = re.compile(r"(?:INSERT|UPSERT|UPDATE|DELETE|EXECUTE|COMPILE AND EXECUTE)\b")
_QUERY = re.compile(r"(?:EXECUTE )?(?:(?:SELECT|WITH|VALUES|TABLE)\b|\()")
_TABLE_DEFINITION = re.compile(r"(?:CREATE (?:OR REPLACE )?|REPLACE )(?:TEMPORARY )?TABLE\b")
_OPENING_TOKENS = 16


@dataclass(frozen=True)
class Statement:
    """Without its `;` and its comments. It may hold a credential, so its text is never shown."""

    source: str
    tokens: tuple[Token, ...] = field(repr=False)
    members: tuple[Statement, ...] = ()
    """The INSERTs of a statement set."""

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}"

    @cached_property
    def terms(self) -> tuple[Token, ...]:
        """The tokens that are not spaces."""
        return tuple(token for token in self.tokens if token.kind != "space")

    @cached_property
    def opening(self) -> str:
        """The first few terms, in upper case and one space apart."""
        return " ".join(token.text.upper() for token in self.terms[:_OPENING_TOKENS])

    @property
    def is_query(self) -> bool:
        return bool(_QUERY.match(self.opening))

    @property
    def starts_a_job(self) -> bool:
        return not self.is_query and (bool(_JOB.match(self.opening)) or self.fills_a_new_table)

    @property
    def fills_a_new_table(self) -> bool:
        """CREATE TABLE ... AS SELECT, and its kin."""
        outermost = (term.text.upper() for term in self.outermost_terms())
        return bool(_TABLE_DEFINITION.match(self.opening)) and "AS" in outermost

    @property
    def setting(self) -> tuple[str, str] | None:
        """The key and value of a SET."""
        match self.terms:
            case (verb, key, Token(text="="), value) if verb.text.upper() == "SET":
                return key.value, value.value
        return None

    def outermost_terms(self) -> Iterator[Token]:
        """Those in no parentheses."""
        depth = 0
        for term in self.terms:
            depth += term.text == "("
            if depth == 0:
                yield term
            depth -= term.text == ")"

    def script_line(self, text_line: int) -> int:
        """Where a line of `text`, which is what Flink counts, is in the script."""
        reached = 1
        for token in self.tokens:
            if reached >= text_line and token.kind != "space":
                return token.line
            reached += len(_LINE_BREAK.findall(token.text))
        return self.terms[-1].line

    def mistake(self, message: str) -> DeclarationError:
        return mistake(self.source, self.line, message)


def split(script: str, source: str, variables: Mapping[str, object]) -> list[Statement]:
    """Fills the variables in, and makes one statement of each statement set. `source` names the script in errors."""
    if len(script) > MAX_CHARACTERS:
        raise DeclarationError(f"{source} is longer than {MAX_CHARACTERS:,} characters. Put data in a table or a file.")
    remaining = _filled(script, source, Variables(variables, source))
    return [_with_members(statement, remaining) for statement in remaining]


def split_as_written(sql: str, source: str) -> list[Statement]:
    """For SQL that has no variables, in which `${` is only text."""
    return split(sql.replace("${", "$${"), source, {})


def _filled(script: str, source: str, variables: Variables) -> Iterator[Statement]:
    hive_dialect = False
    for piece in pieces(script, source):
        statement = Statement(source, tuple(variables.fill(piece, hive_dialect=hive_dialect)))
        if statement.setting and statement.setting[0].strip() == "table.sql-dialect":
            hive_dialect = statement.setting[1].strip().lower() == "hive"
        yield statement


def _with_members(first: Statement, following: Iterator[Statement]) -> Statement:
    """Takes the rest of a statement set from `following`. The END of a CASE never stands alone between two `;`."""
    members = []
    if first.opening == "END":
        raise first.mistake("This END closes no statement set.")
    if first.opening.startswith("BEGIN STATEMENT SET"):
        if len(first.terms) > 3:
            raise first.mistake("BEGIN STATEMENT SET needs a `;` after it.")
    elif opening := _SET_OPENING.match(first.opening):
        if rest := first.terms[len(opening[0].split()) :]:
            members.append(Statement(first.source, first.tokens[first.tokens.index(rest[0]) :]))
    else:
        return first
    for statement in following:
        if statement.opening == "END":
            return _statement_set(first, members, statement.line)
        members.append(statement)
    raise first.mistake("This statement set is never closed. End its last INSERT with `;`, and add `END;`.")


def _statement_set(first: Statement, members: list[Statement], end_line: int) -> Statement:
    if not members:
        raise first.mistake("This statement set is empty.")
    for member in members:
        if not member.opening.startswith(("INSERT ", "UPSERT ")):
            raise member.mistake(f"Only an INSERT can be in the statement set that starts on line {first.line}.")
    verb = first.opening.partition(" STATEMENT SET ")[0] if first.opening.startswith("EXPLAIN") else "EXECUTE"
    tokens = [*_words(f"{verb} STATEMENT SET BEGIN".split(), first.line)]
    for member in members:
        line = member.terms[-1].line
        tokens += [*member.tokens, Token("symbol", ";", line), Token("space", "\n", line)]
    return Statement(first.source, (*tokens, Token("word", "END", end_line)), tuple(members))


def _words(words: Iterable[str], line: int) -> Iterator[Token]:
    for word in words:
        yield from (Token("word", word, line), Token("space", "\n" if word == "BEGIN" else " ", line))
