"""Cuts a script into tokens, and at each `;`, as Flink's parser would. One pass, with no backtracking."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.model.errors import DeclarationError

TokenKind = Literal["space", "string", "name", "double_quoted", "word", "symbol", "prompt", "continuation"]

# Groups are atomic, since Python before 3.11.5 matches a possessive one wrongly.
_TOKEN = re.compile(
    r"""
      (?P<prompt>Flink[^\S\n]SQL>)
    | (?P<continuation>\n[^\S\n]*+>(?=\s|\Z))
    | (?P<space>\n|[^\S\n]++|(?:--|//)[^\n]*+|/\*(?!\+).*?\*/)
    | (?P<string>'[^']*+(?>(?:''[^']*+)*)')
    | (?P<name>`[^`]*+(?>(?:``[^`]*+)*)`)
    | (?P<double_quoted>"[^"]*+")
    | (?P<word>(?>(?:\$\{[^\s{}'`";]*+\}?|[\w$])+))
    | (?P<symbol>/\*\+|\*/|(?!/\*)[^'`"])
    """,
    re.VERBOSE | re.DOTALL,
)
_CONTINUATION = re.compile(r"\n[^\S\n]*+>(?: |(?=\s))")
# What comes along with a paste, between statements: the SQL client's replies, and Markdown's fences.
_PASTED = re.compile(r"\[INFO\] [^\n]*+|```\w*+(?=\s|\Z)")
# An unquoted value is not SQL: `file:///tmp/*` holds no comment.
_SETTING = re.compile(
    r"""
    (?P<verb>(?:RE)?SET)\s++ (?!--|/\*)(?P<key>'[^'\n]*+'|[^\s=;']++)
    (?:\s*+=\s*+ (?!--|/\*)(?P<value>'[^']*+(?>(?:''[^']*+)*)'|(?>(?:(?!\s(?:--|//|/\*))[^;'\n])+)))?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OPENERS = {"'": "string", "`": "backquoted name", '"': "double quote", "/": "comment"}


class Token(NamedTuple):
    kind: TokenKind
    text: str
    line: int

    @property
    def value(self) -> str:
        """Without its quotes."""
        quote = {"string": "'", "name": "`"}.get(self.kind)
        return self.text[1:-1].replace(quote * 2, quote) if quote else self.text


def mistake(source: str, line: int, message: str) -> DeclarationError:
    return DeclarationError(f"{source}:{line}: {message}")


def pieces(script: str, source: str) -> Iterator[list[Token]]:
    """What lies between one `;` and the next, less its prompts. A comment becomes a space; a hint is no comment."""
    piece: list[Token] = []
    prompted = False
    hint: Token | None = None
    for token in _tokens(re.sub(r"\r\n?", "\n", script.removeprefix("\ufeff")), source):
        if token.text == ";":
            if hint:
                break
            if piece:
                yield _tidied(piece, prompted)
            piece, prompted = [], False
        elif token.kind == "prompt" and piece:
            raise mistake(source, piece[0].line, f"This statement has no `;` before the prompt on line {token.line}.")
        elif not piece and token.kind in ("space", "prompt", "continuation"):
            prompted = prompted or token.kind != "space"
        else:
            piece.append(token)
            hint = {"/*+": token, "*/": None}.get(token.text, hint)
    if hint:
        raise mistake(source, hint.line, "The hint that starts here is never closed with `*/`.")
    if piece:
        yield _tidied(piece, prompted)


def _tokens(script: str, source: str) -> Iterator[Token]:
    position, line, between_statements = 0, 1, True
    first_long_quote = None
    while position < len(script):
        if between_statements and (match := _PASTED.match(script, position)):
            yield Token("space", " ", line)
        elif between_statements and (match := _SETTING.match(script, position)):
            yield from _quoted_setting(match, line)
            between_statements = False
        elif match := _TOKEN.match(script, position):
            token = Token(cast(TokenKind, match.lastgroup), match[0], line)
            yield token
            if token.kind not in ("space", "prompt", "continuation"):
                between_statements = token.text == ";"
                first_long_quote = first_long_quote or ("\n" in token.text and line)
        else:
            # One missing quote turns all the later ones inside out, so that the last takes the blame.
            suspect = f" A quote may be missing on line {first_long_quote}." if first_long_quote else ""
            raise mistake(source, line, f"The {_OPENERS[script[position]]} that starts here is never closed.{suspect}")
        position = match.end()
        line += match[0].count("\n")


def _quoted_setting(match: re.Match[str], line: int) -> Iterator[Token]:
    def quoted(text: str) -> Token:
        return Token("string", text if text.startswith("'") else literal(text.strip()), line)

    yield from (Token("word", match["verb"], line), Token("space", " ", line), quoted(match["key"]))
    if match["value"]:
        yield from (Token("symbol", "=", line), quoted(match["value"]))


def _tidied(piece: list[Token], prompted: bool) -> list[Token]:
    while piece[-1].kind in ("space", "continuation"):
        piece.pop()
    # A `>` that starts a line is the client's prompt only if every line has one. Otherwise it means "greater than".
    text = "".join(token.text for token in piece) + " "
    is_transcript = prompted and text.count("\n") == len(_CONTINUATION.findall(text))
    tidy = []
    for token in piece:
        if token.kind in ("space", "continuation"):
            tidy.append(Token("space", "\n" if "\n" in token.text else " ", token.line))
            if token.kind == "continuation" and not is_transcript:
                tidy.append(Token("symbol", ">", token.line + 1))
        else:
            tidy.append(token._replace(text=_CONTINUATION.sub("\n", token.text)) if is_transcript else token)
    return tidy
