"""Finds a check's Data Docs, where this machine can see the folder that the check wrote them to."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from airflow_provider_flinkcdc.model.verdicts import CheckResult

_PAGES = re.compile(r"index\.html|validations/[0-9]+-[A-Za-z0-9_-]*\.html")


def report_page(result: CheckResult, page: str = "index.html") -> Path | None:
    """The ledger names the folder, so only what `write_report` would have made there is ever read."""
    if not (result.report and _PAGES.fullmatch(page)):
        return None
    with suppress(OSError, ValueError):
        folder = Path(result.report).parent.resolve(strict=True)
        is_report = re.fullmatch(rf"{re.escape(result.pipeline)}-\d{{8}}T\d{{6}}Z-[0-9a-f]{{6}}", folder.name)
        file = folder / page
        if is_report and file.resolve(strict=True) == file and file.is_file():
            return file
    return None
