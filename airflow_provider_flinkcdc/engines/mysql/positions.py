"""Places in the binary log, spelled as `BinlogPosition` in `java/` says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from airflow_provider_flinkcdc.engines.mysql.statements import GTID_MODE, SERVER, log_status
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.errors import Refused

_SPELLING = re.compile(r"(.*)\.(\d+):(\d+)(?:@([\w-]{36})(?:=([\w:,-]*))?)?")
_TAG = re.compile(r":\D")


def end_of_log(database: Database) -> str:
    ((server, gtid_mode),) = database.rows(f"SELECT {SERVER}, {GTID_MODE}")
    for file, offset, *_, gtids in database.rows(log_status(database)):
        passed = "" if gtid_mode != "ON" or _TAG.search(gtids) else "=" + gtids.replace("\n", "")
        return f"{file}:{offset}@{server}{passed}"
    raise Refused(f"{database.address} keeps no binary log (log_bin is OFF).")


@dataclass(frozen=True)
class Place:
    in_files: tuple[int, int]
    server: str
    gtids: str | None

    @classmethod
    def of(cls, position: str, deployed_on: str = "") -> Place:
        if not (parts := _SPELLING.fullmatch(position)):
            raise ValueError(f"{position} is no position in MySQL's log.")
        return cls((int(parts[2]), int(parts[3])), parts[4] or deployed_on, parts[5])

    def __ge__(self, other: Place) -> bool:
        """Whether all that was logged before the other, on whichever server, was logged before this."""
        if self.server == other.server:
            return self.in_files >= other.in_files
        if self.gtids is None or other.gtids is None:
            return False
        own = list(_runs(self.gtids))
        return all(
            any(server == theirs and first <= start and end <= last for server, first, last in own)
            for theirs, start, end in _runs(other.gtids)
        )


def _runs(gtids: str) -> Iterator[tuple[str, int, int]]:
    for server, *runs in (part.split(":") for part in gtids.split(",")):
        yield from ((server, int(run.partition("-")[0]), int(run.rpartition("-")[2])) for run in runs)
