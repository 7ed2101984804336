"""The connectors and drivers that a mirror's job needs in its cluster's `lib/`."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


def jar_problems(runtime: Runtime, jars: Iterable[Jar]) -> list[Problem]:
    """Starts no job, and connects to no database."""
    needs = {jar.need: jar for jar in jars}
    try:
        lacking = runtime.lacking(list(needs))
    except Rejected as rejection:
        return [Problem(message=f"The cluster cannot run the provider's jar: {rejection}", fix="Nothing was changed.")]
    return [
        Problem(
            message=f"The cluster lacks {need.what}.",
            fix=f"Put {', '.join(needs[need].with_companions)} in `lib/` of the JobManager and every TaskManager,"
            " and restart them.",
        )
        for need in lacking
    ]
