"""Progress of long work. The library reports it; whoever sets `display` shows it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None, str], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: int | None, unit: str) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=_silent)


def track(
    description: str, total: int | None = None, unit: str = "samples"
) -> AbstractContextManager[Advance]:
    """Open a step of work; call what it yields with each amount done."""
    return display.get()(description, total, unit)
