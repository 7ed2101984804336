"""`${NAME}` in a script. A value stays text: it never ends a quote, starts a comment or adds a statement."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date, time
from numbers import Number

from airflow_provider_flinkcdc.flink.tokens import Token, mistake
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean

MAX_CHARACTERS = 1_000_000
"""Of a script, and of all the values that are written into it."""

_REFERENCE = re.compile(r"(?P<escaped>\$\$\{)|\$\{(?:(?P<name>[\w.-]++)\})?")
_PLAIN = re.compile(r"\w+|-?[0-9]+(?:\.[0-9]+)?")
_QUOTES = {"string": "'", "name": "`"}


def names_in(script: str) -> set[str]:
    return {reference["name"] for reference in _REFERENCE.finditer(script) if reference["name"]}


class Variables:
    """Fills in one script."""

    def __init__(self, values: Mapping[str, object], source: str) -> None:
        self._values = values
        self._source = source
        self._written = 0

    def fill(self, tokens: Sequence[Token], *, hive_dialect: bool) -> list[Token]:
        filled: list[Token] = []
        for token in tokens:
            # Hive's dialect, and strings such as U&'...', have escapes of their own.
            prefixed = bool(filled) and filled[-1].text.upper() in ("&", "E")
            filled.append(self._filled(token, hive_dialect or prefixed) if "${" in token.text else token)
        return filled

    def _filled(self, token: Token, has_escapes: bool) -> Token:
        def complain(reference: re.Match[str], message: str) -> DeclarationError:
            return mistake(self._source, token.line + token.text.count("\n", 0, reference.start()), message)

        def replacement(reference: re.Match[str]) -> str:
            if reference["escaped"]:
                return "${"
            name = reference["name"]
            if not name:
                raise complain(reference, "`${` starts a variable, as in `${NAME}`. For the text `${`, write `$${`.")
            if name not in self._values:
                hint = did_you_mean(name, map(str, self._values)) or " Add it to `variables`."
                raise complain(reference, f"The variable `{name}` is not defined.{hint}")
            try:
                text = _written(self._values[name], _QUOTES.get(token.kind), has_escapes)
            except ValueError as fault:
                raise complain(reference, f"The variable `{name}` {fault}.") from None
            self._written += len(text)
            if self._written > MAX_CHARACTERS:
                raise complain(reference, f"The variables add more than {MAX_CHARACTERS:,} characters to the script.")
            return text

        return token._replace(text=_REFERENCE.sub(replacement, token.text))


def _written(value: object, quote: str | None, has_escapes: bool) -> str:
    """A fault never shows the value, which may be a secret."""
    if not isinstance(value, str | Number | date | time):
        raise ValueError(
            f"must be text, a number or a date, and is {'None' if value is None else type(value).__name__}"
        )
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if quote is None:
        if not _PLAIN.fullmatch(text):
            raise ValueError("is not a plain word or number, so it must stand in '...' or in backquotes")
        # After a minus, a second one would start a comment.
        return f" {text}" if text.startswith("-") else text
    if has_escapes and ("\\" in text or quote in text):
        raise ValueError("holds a backslash or a quote, which cannot be written safely into this kind of string")
    return text.replace(quote, quote * 2)
