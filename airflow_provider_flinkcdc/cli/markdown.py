"""Plans as a comment on a pull request.

Users' text stands only in code, since a backslash does not keep GitHub from acting on `@name`, `#12` or a URL.
"""

from __future__ import annotations

import operator
import re
import textwrap
from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.cli import views
from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.model.describe import printable
from airflow_provider_flinkcdc.model.results import Plan

MAX_BYTES = 60_000
"""GitHub refuses a comment past 65,536 characters."""

_ORDER = ("error", "refuse", "redeploy", "start", "resume", "finish", "nothing")
_WIDTH = 100
# In a `diff` block, these colour a line.
_SIGNS = {"error": "-", "problem": "-", "harmful drift": "-", "warning": "!", "drift": "!", "change": "+"}
_CUT = "\nSome of this is left out, to fit a comment. `flinkcdc plan` without `--markdown` prints it all.\n"


def plans(answers: Sequence[Answer]) -> str:
    answers = sorted(answers, key=lambda answer: _ORDER.index(_action(answer)))
    idle = [answer for answer in answers if _action(answer) == "nothing"]
    failed = [answer for answer in answers if answer.exit_code]
    counts = {"cannot be deployed": len(failed), "to change": len(answers) - len(idle) - len(failed)}
    tally = ", ".join(f"{count:,} {what}" for what, count in {**counts, "unchanged": len(idle)}.items() if count)
    head = f"## Flink CDC plan: {tally}\n\n| pipeline | a deploy would | plan hash |\n|---|---|---|\n"
    rows, sections, statements = ([""] * len(answers) for _ in range(3))
    wanted = [
        # Space goes to the worst pipelines first, and to DDL last.
        *((parts, at, write) for at in range(len(answers)) for parts, write in ((rows, _row), (sections, _section))),
        *((statements, at, _statements) for at in range(len(answers))),
    ]
    room, ending = MAX_BYTES - len(head) - len(_CUT), ""
    for parts, at, write in wanted:
        part = write(answers[at])
        if len(part.encode()) > room or (part and parts is statements and not sections[at]):
            ending = _CUT
        else:
            parts[at] = part
            room -= len(part.encode())
    return "".join([head, *rows, *map(operator.add, sections, statements), ending])


def _action(answer: Answer) -> str:
    plan = answer.result
    if not isinstance(plan, Plan):
        return "error"
    return "finish" if views.only_finishes_tables(plan) else plan.action


def _row(answer: Answer) -> str:
    plan, name = answer.result, _code(answer.subject).replace("|", r"\|")
    if not isinstance(plan, Plan):
        return f"| {name} | **fail** | |\n"
    if answer.exit_code:
        return f"| {name} | **be refused** | |\n"
    return f"| {name} | {views.deploy_would(plan)} | `{plan.hash}` |\n"


def _section(answer: Answer) -> str:
    plan = answer.result
    rows = views.plan_rows(plan) if isinstance(plan, Plan) else [("error", each) for each in answer.error.split("\n")]
    rows = rows or ([("change", "Alter the target.")] if isinstance(plan, Plan) and plan.ddl else [])
    return f"\n### {_code(answer.subject)}\n\n{_fenced('diff', list(_wrapped(rows)))}" if rows else ""


def _wrapped(rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    """A code block does not wrap by itself."""
    width = max(len(label) for label, _ in rows)
    for label, text in rows:
        parts = textwrap.wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
        for at, part in enumerate(parts):
            yield f"{_SIGNS.get(label, ' ')} {'' if at else label:{width}}  {part}"


def _statements(answer: Answer) -> str:
    plan = answer.result
    if answer.exit_code or not (isinstance(plan, Plan) and plan.ddl):
        return ""
    lines = [printable(part) for statement in plan.ddl for part in f"{statement};".split("\n")]
    return f"\n<details><summary>Target tables to create or alter</summary>\n\n{_fenced('sql', lines)}\n</details>\n"


def _fenced(language: str, lines: Sequence[str]) -> str:
    text = "\n".join(lines)
    fence = _backticks_around(text, least=3)
    return f"{fence}{language}\n{text}\n{fence}\n"


def _code(text: str) -> str:
    marks, space = _backticks_around(text, least=1), " " if "`" in text else ""
    return f"{marks}{space}{printable(text)}{space}{marks}"


def _backticks_around(text: str, *, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
