"""Whether a running job is the one that a mirror's declaration would start."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from airflow_provider_flinkcdc.model.flink_jobs import Vertex
from airflow_provider_flinkcdc.model.results import Problem

_MIRROR_DIGEST = re.compile(r"\bmirror ([0-9a-f-]{36})")


def misfits(declared: Mapping[str, str], vertices: Sequence[Vertex]) -> Iterator[Problem]:
    """The first operator's description has a digest of the tables and columns that the job writes."""
    running = _MIRROR_DIGEST.findall(" ".join(vertex.description for vertex in vertices))
    afresh = "cancel the job, declare `existing_rows`, and deploy."
    if not running:
        yield Problem(
            message="The job is no mirror's of this release, so what it has written cannot be told.",
            fix="If release 0.1.0 started it, adopt it with that release, and then deploy with this one. If it is a"
            f" script of your own, declare that, with `kind: sql`. Or {afresh}",
        )
    elif running != _MIRROR_DIGEST.findall(" ".join(declared.values())):
        yield Problem(
            message="The job writes other tables or columns than the declared one would.",
            fix=f"A mirror takes over only a job that the same declaration started. Declare that, or {afresh}",
        )
