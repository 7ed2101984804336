"""What a check needs of the running job."""

from __future__ import annotations

from typing import Protocol


class Stream(Protocol):
    def catch_up(self, timeout: float) -> None:
        """Returns once all that the source committed before the call is in the target. Raises `NotCaughtUp`."""

    def disturbed(self) -> bool:
        """Whether the job restarted since `catch_up` returned. It then replays old changes into the target."""

    @property
    def basis(self) -> str:
        """What `catch_up` rests on, as a sentence."""
