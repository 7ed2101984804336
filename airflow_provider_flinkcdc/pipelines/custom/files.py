"""A custom pipeline's files as the ledger keeps them: whole, but for the passwords that are written in them.

Those are read from the file again at each submission.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.flink.tokens import Token, mistake, pieces
from airflow_provider_flinkcdc.model.custom import CdcYamlJob, CustomJob, KeptFile, SqlJob
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.secrets import is_secret

MASK = "<kept out of the ledger>"
_MAX_BYTES = 4_000_000
_Place = tuple[str, ...]
_Rewrite = Callable[[_Place, str, int], str]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise DeclarationError(f"{path} is larger than {_MAX_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DeclarationError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DeclarationError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def keep(path: Path, *, is_sql: bool) -> KeptFile:
    def mask(place: _Place, value: str, line: int) -> str:
        if is_sql and re.search(r"(?<!\$)\$\{", value):
            message = f"'{place[-1]}' must not come from a variable, which the ledger stores. Use 'airflow.conn-id'."
            raise mistake(str(path), line, message)
        return MASK

    return KeptFile(path=str(path), text=_rewritten(read_text(path), str(path), is_sql, mask))


def restored(file: KeptFile, *, is_sql: bool) -> str:
    if MASK not in file.text:
        return file.text
    written = _secrets_at(file, is_sql)

    def unmask(place: _Place, value: str, line: int) -> str:
        if place not in written:
            raise Refused(
                f"{file.path} gave the `{place[-1]}` of `{place[0]}`, which the ledger does not keep, and it cannot be"
                " read from there on this machine. Name a connection with `airflow.conn-id` instead, and deploy."
            )
        return written[place]

    return _rewritten(file.text, file.path, is_sql, unmask)


def written_secrets(job: CustomJob) -> Iterator[str]:
    files = [job.script, job.backfill_script] if isinstance(job, SqlJob) else []
    for file in [job.definition] if isinstance(job, CdcYamlJob) else files:
        if file and MASK in file.text:
            yield from _secrets_at(file, isinstance(job, SqlJob)).values()


def parsed_yaml(text: str, source: str) -> dict[str, Any]:
    """Every scalar as it is written, since Flink CDC takes them all for text."""
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
            raise DeclarationError(f"{source} has an alias (`*name`), which Flink CDC does not follow.")
        document = yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise mistake(source, line, f"This is not YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise DeclarationError(f"{source} holds a control character, or is nested too deeply.") from None
    if not (isinstance(document, dict) and all(isinstance(document.get(end), dict) for end in ("source", "sink"))):
        raise DeclarationError(f"{source} is not a Flink CDC pipeline file: it needs a `source` and a `sink`.")
    return document


def _secrets_at(file: KeptFile, is_sql: bool) -> dict[_Place, str]:
    found: dict[_Place, str] = {}
    with suppress(FlinkCdcError):
        _rewritten(
            read_text(Path(file.path)), file.path, is_sql, lambda place, value, _: found.setdefault(place, value)
        )
    return found


def _rewritten(text: str, source: str, is_sql: bool, rewrite: _Rewrite) -> str:
    if is_sql:
        return _on_their_lines(token for piece in pieces(text, source) for token in _rewritten_piece(piece, rewrite))
    document = parsed_yaml(text, source)
    for end in ("source", "sink"):
        for key, value in document[end].items():
            if isinstance(value, str) and (value == MASK or is_secret(key, value)):
                document[end][key] = rewrite((end, key), value, 1)
    return yaml.safe_dump(document, sort_keys=False, width=1_000_000)


def _rewritten_piece(piece: list[Token], rewrite: _Rewrite) -> Iterator[Token]:
    terms = [token for token in piece if token.kind != "space"]
    end = next((at for at, term in enumerate(terms) if term.text.upper() in ("(", "=", "WITH")), len(terms))
    name = terms[max(end - 1, 0)].value
    key = sign = terms[0]
    for token in piece:
        is_option = token.kind == key.kind == "string" and sign.text == "="
        if is_option and (token.value == MASK or is_secret(key.value, token.value)):
            yield token._replace(text=literal(rewrite((name, key.value), token.value, token.line)))
        else:
            yield token
        if token.kind != "space":
            key, sign = sign, token
    yield Token("symbol", ";", terms[-1].line)


def _on_their_lines(tokens: Iterator[Token]) -> str:
    """Without comments, which may hold an old password. An error still names the file's own line."""
    parts, line = [], 1
    for token in tokens:
        if token.kind == "space":
            parts.append(" ")
            continue
        parts += ["\n" * (token.line - line), token.text]
        line = max(line, token.line) + token.text.count("\n")
    return "".join(parts)
