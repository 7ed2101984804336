"""Times and phases as the page words them."""

from __future__ import annotations

PHASES = {
    "changing": "paused",
    "dead": "down",
    "failing": "restarting",
    "snapshot": "first copy",
}
"""Where `flinkcdc status` has a word of Flink's or of ours that would need explaining."""


def span(seconds: float, *, exact: bool = False) -> str:
    seconds = max(seconds, 0)
    if exact and seconds < 10:
        return f"{max(seconds, 0.1):.1f} s"
    if seconds < (600 if exact else 90):
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.0f} days"
