"""Finds the state that a job left behind, once its cluster has forgotten the job.

Only the cluster is sure to reach that storage: neither we nor the gateway need have its mounts or its credentials.
So small jobs do the looking.
"""

from __future__ import annotations

import heapq
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from airflow_provider_flinkcdc.flink.http import ServerError, root_cause
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoint
from airflow_provider_flinkcdc.runtimes.runtime import LostJob
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient

SEARCH_SECONDS = 60

_CONFIG = {
    "parallelism.default": "1",
    "table.exec.resource.default-parallelism": "1",
    "table.local-time-zone": "UTC",
    "restart-strategy.type": "none",
}
_LINES = {
    "line": "BYTES",
    "file": "STRING METADATA FROM 'file.path' VIRTUAL",
    "written": "TIMESTAMP_LTZ(3) METADATA FROM 'file.modification-time' VIRTUAL",
}
_CANNOT_LIST = re.compile("No FileSystem for scheme|UnsupportedFileSystemSchemeException|ValidationException")
_INCOMPLETE = re.compile("Cannot find meta data file|Cannot find checkpoint or savepoint|EOFException|magic number")


def newest_saved_state(gateway: SqlClient, lost: LostJob) -> Checkpoint | None:
    """The job's newest complete checkpoint or savepoint. A savepoint's id is not known, and is given as 0.

    Needs one free slot. Raises `Unreachable` while the answer is unknown, and `Rejected` if the cluster cannot look.
    """
    search = _Search(gateway, f"{lost.name}-state-search")
    found = search.folders(
        {
            _as_flink_spells(f"{lost.checkpoint_dir}/{lost.job_id}"): r"chk-\d+",
            _as_flink_spells(lost.savepoint_dir): f"savepoint-{lost.job_id[:6]}-[0-9a-f]+",
        }
    )
    checkpoints = sorted((state for state in found if not state.is_savepoint), key=attrgetter("id"), reverse=True)
    savepoints = sorted((state for state in found if state.is_savepoint), key=attrgetter("taken_at"), reverse=True)
    newest_first = heapq.merge(savepoints, checkpoints, key=attrgetter("taken_at"), reverse=True)
    newest = next((state for state in newest_first if search.is_complete(state.path)), None)
    if lost.last_only and newest and newest.is_savepoint:
        return newest if any(search.is_complete(state.path) for state in checkpoints) else None
    return newest


class _Failed(Unreachable):
    """Flink refused a query, or its job failed."""


class _Search:
    def __init__(self, gateway: SqlClient, name: str) -> None:
        self._gateway = gateway
        self._name = name
        self._deadline = time.monotonic() + SEARCH_SECONDS

    def folders(self, patterns: dict[str, str]) -> list[Checkpoint]:
        """The folders that match their directory's pattern, and hold a file other than `_metadata`."""
        if not patterns:
            return []
        directories = list(patterns)
        tables = tuple(_lines_table(f"lines{number}", *place) for number, place in enumerate(patterns.items()))
        lines = " UNION ALL ".join(
            f"SELECT {number} AS place, REGEXP_EXTRACT(`file`, '([^/]+)/[^/]+$', 1) AS folder, written"
            f" FROM lines{number}"
            for number in range(len(tables))
        )
        sql = f"SELECT place, folder, CAST(MAX(written) AS STRING) FROM ({lines}) GROUP BY place, folder"
        try:
            rows = self._select(sql, {"execution.runtime-mode": "batch"}, tables)
        except _Failed as error:
            if missing := _missing_directory(str(error), directories):
                return self.folders({directory: patterns[directory] for directory in patterns if directory != missing})
            if _CANNOT_LIST.search(str(error)):
                raise Rejected(f"Flink cannot list {' and '.join(directories)}: {error}") from None
            raise
        return [_state(directories[place], folder, written) for place, folder, written in rows]

    def is_complete(self, path: str) -> bool:
        """`_metadata` is written last, and only a restore can see it: so this restores a job that does nothing."""
        config = {
            "execution.runtime-mode": "streaming",
            "execution.state-recovery.path": path,
            "execution.state-recovery.claim-mode": "NO_CLAIM",
            "execution.state-recovery.ignore-unclaimed-state": "true",
            # Chained, its source could get the id of the mirror's source, and so be handed that one's state.
            "pipeline.operator-chaining.enabled": "false",
        }
        try:
            self._select("SELECT 1", config)
        except _Failed as error:
            if _INCOMPLETE.search(str(error)):
                return False
            # An unchained source has the id of this job's. To find that they differ, Flink has read `_metadata`.
            if "Max parallelism mismatch" not in str(error):
                raise
        return True

    def _select(self, sql: str, config: dict[str, str], setup: tuple[str, ...] = ()) -> list[tuple[Any, ...]]:
        script = Script(config={**_CONFIG, **config, "pipeline.name": self._name}, setup=setup, inserts=())
        # Closing the session cancels its job, and so ends the thread.
        with ThreadPoolExecutor(1) as thread, self._gateway.session(script) as session:
            try:
                return thread.submit(session.execute, sql).result(self._deadline - time.monotonic())
            except TimeoutError:
                raise Unreachable(f"{self._name} did not finish in {SEARCH_SECONDS} s. It needs a free slot.") from None
            except ServerError as error:
                raise _Failed(f"{self._name} failed: {root_cause(error.trace)}") from None
            except Rejected as error:
                raise _Failed(f"{self._name} failed: {error}") from None


def _lines_table(name: str, directory: str, folders: str) -> str:
    options = {
        "connector": "filesystem",
        "format": "raw",
        "path": directory,
        "source.path.regex-pattern": f".*/{folders}/[^/]+",
        # For these, the gateway would read the directory itself.
        "source.report-statistics": "NONE",
    }
    return create_table(name, _LINES, options)


def _missing_directory(failure: str, directories: list[str]) -> str | None:
    """Each file system words it differently. A file that vanished from inside a directory is another matter."""
    for directory in directories:
        path = re.sub(r"^[^/]*:(//[^/]*)?", "", directory)
        if re.search(rf"FileNotFoundException.*{re.escape(path)}(\s|$)", failure):
            return directory
    return None


def _state(directory: str, folder: str, written: str) -> Checkpoint:
    is_savepoint = folder.startswith("savepoint-")
    return Checkpoint(
        id=0 if is_savepoint else int(folder.removeprefix("chk-")),
        path=f"{directory}/{folder}",
        is_savepoint=is_savepoint,
        taken_at=datetime.fromisoformat(written).replace(tzinfo=UTC).timestamp(),
    )


def _as_flink_spells(directory: str) -> str:
    """With no spare slash: `file:///a//b/` is `file:/a/b`, and `s3://bucket/a` stays."""
    return re.sub(r"(?<!:)/{2,}|(?<=:)/{3,}", "/", directory).rstrip("/")
