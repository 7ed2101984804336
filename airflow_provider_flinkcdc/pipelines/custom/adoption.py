"""Whether a running job has the graph that a script would give. Flink hands state to operators by their place in it."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM
from airflow_provider_flinkcdc.model.flink_jobs import Vertex
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

_OPERATOR = re.compile(r"\[(\d+)\]:(.+)")
_SHOWN_LENGTH = 300


def script_misfits(runtime: Runtime, script: Script, vertices: Sequence[Vertex]) -> Iterator[Problem]:
    with runtime.sql_session(script) as session:
        plan = session.explain("JSON_EXECUTION_PLAN").partition("== Physical Execution Plan ==")[2]
    declared = _operators(node["contents"] for node in json.loads(plan)["nodes"])
    running = _operators(html.unescape(line) for vertex in vertices for line in vertex.description.split("<br/>"))
    fix = "Declare the script that the job was started with, and change it afterwards."
    for ours, theirs in zip_longest(declared, running, fillvalue="nothing"):
        if ours != theirs:
            message = f"The job runs {_shown(theirs)} where the declared one would run {_shown(ours)}."
            yield Problem(message=message, fix=fix)
            return
    limit = max(vertex.max_parallelism for vertex in vertices)
    if limit not in (1, MAX_PARALLELISM) and not any("pipeline.max-parallelism" in each for each in script.setup):
        message = f"The job's state is cut for a parallelism of at most {limit}."
        yield Problem(message=message, fix=f"Add to the script: SET 'pipeline.max-parallelism' = '{limit}';")


def _shown(operator: str) -> str:
    """A hint's options may hold a password, and their text has no end that a value could not imitate."""
    before, hints, _ = operator.partition("hints=")
    return before[:_SHOWN_LENGTH] + ("hints that are not shown)" if hints else "")


def _operators(descriptions: Iterable[str]) -> list[str]:
    """In the order in which the planner made them. Its numbers go on from one statement to the next."""
    numbered = {(int(found[1]), found[2].strip()) for text in descriptions if (found := _OPERATOR.search(text))}
    return [operator for _, operator in sorted(numbered)]
