"""A stale replica can agree with a stale target, so it is trusted only once it has passed the primary's position."""

from __future__ import annotations

import time

from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Rejected


def await_replica(primary: Database, replica: Database, pace: Pace, max_lag: float) -> bool:
    """False if it does not follow the primary directly, or either user may not ask."""
    if replica.address.engine != primary.address.engine:
        raise DeclarationError(f"{replica.address} cannot be a replica of {primary.address}: its engine differs.")
    deadline = time.monotonic() + max_lag
    try:
        position = primary.log_position()
        while (applied := replica.has_applied(position)) is False:
            if time.monotonic() > deadline:
                raise NotCaughtUp(
                    f"The replica, {replica.address}, is over {max_lag:g} s behind the source, and could hide a"
                    " difference. Check again once it has caught up."
                )
            pace.sleep(0.1)
    except Rejected:
        return False
    return bool(applied)
