"""What `agentcol exec` is asked on its command line to hold a run to. `health` adds it to its contracts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

from ...config.types import Duration


@dataclass(frozen=True, slots=True)
class Terms:
    checks: tuple[str, ...]
    """Shell lines."""
    check_timeout: Duration
    changed_files: Callable[[], Sequence[str]] | None = None
    """Says of each protected file that is no longer as it was what happened to it. It reads the disk."""
    attempts: int = 0
    max_cost: float | None = None

    @property
    def verify(self) -> bool:
        """Whether they are about the run's outcome."""
        return bool(self.checks or self.changed_files or self.attempts)

    def __bool__(self) -> bool:
        return self.verify or self.max_cost is not None


@runtime_checkable
class TakesTerms(Protocol):
    """A processor's configuration."""

    def with_terms(self, terms: Terms) -> Self:
        """Raises `ValueError`, which says what is wrong in the words of the command line."""
        ...
