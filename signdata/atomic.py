"""Files that appear whole or not at all, and the checksum that shows they still are."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import xxhash

TEMPORARY_SUFFIX = ".signdata-tmp"
WORK = ".work"
"""The folder that marks an output as unfinished, and holds what resuming needs."""

Watcher = Callable[[Path, str | None], None]
_watcher: ContextVar[Watcher] = ContextVar("watcher", default=lambda path, checksum: None)


def temporary_in(folder: Path) -> Path:
    # Random, since a cluster may run one task twice at once.
    return folder / f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}"


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@contextmanager
def replacing(path: Path, hashed: xxhash.xxh3_128 | None = None) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` if the block succeeds.

    A writer that feeds all its bytes to `hashed` spares a watcher reading them again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_in(path.parent)
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        _watcher.get()(path, hashed.hexdigest() if hashed else None)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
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
