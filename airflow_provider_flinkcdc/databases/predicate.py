"""A user's `where`: one SQL expression, and nothing more."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.model.errors import DeclarationError

MAX_LENGTH = 100_000

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--|/\*|\$\w*\$|:=|[#;()'"`]""")
_REASONS = {";": "a `;`", ":=": "an assignment", "--": "a comment", "/*": "a comment", "#": "a comment"}


def one_expression(where: str) -> str:
    """`where` in parentheses, once it is certain that nothing in it can reach outside them."""
    if fault := _fault(where):
        raise DeclarationError(f"`where` must be one SQL expression, and this one {fault}.")
    return f"({where.strip()})"


def _fault(where: str) -> str | None:
    if len(where) > MAX_LENGTH:
        return f"is longer than {MAX_LENGTH:,} characters"
    if not where.strip():
        return "is empty"
    # Where such a string ends depends on the engine and its settings.
    if re.search(r"""\\['"]""", where):
        return "has a backslash before a quote; write a quote inside a string as two quotes"
    depth = 0
    for token in _TOKEN.findall(where):
        if token in _REASONS:
            return f"has {_REASONS[token]}"
        if token.startswith("$"):
            return "has a dollar quote"
        if token in ("'", '"', "`"):
            return f"leaves a {token} open"
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth < 0:
            break
    return "has unbalanced parentheses" if depth else None
