"""How the sandbox fails."""

from pathlib import Path


class SandboxError(Exception):
    """Something could not be installed, started or reached. The message is fit to print as it is."""


def log_tail(log: Path, lines: int = 30) -> str:
    """The end of a log, to close an error message with."""
    tail = log.read_text(errors="replace").splitlines()[-lines:] if log.exists() else []
    return "\n".join([f"The end of {log}:", *(f"    {line[:400]}" for line in tail)])
