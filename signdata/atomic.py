"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

TEMPORARY_SUFFIX = ".signdata-tmp"

_watcher: ContextVar[Callable[[Path], None]] = ContextVar("watcher", default=lambda path: None)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Random, since a cluster may run one task twice at once.
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        _watcher.get()(path)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def watching(watcher: Callable[[Path], None]) -> Iterator[None]:
    """Tell `watcher` of each path that this thread is about to replace. It may raise."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def remove_leftovers(folder: Path, spare: Callable[[Path], bool] = lambda path: False) -> None:
    """Delete the temporary files of killed writers. Call it only with the folder locked."""
    for leftover in folder.rglob(f".*{TEMPORARY_SUFFIX}"):
        if not spare(leftover):
            leftover.unlink(missing_ok=True)
