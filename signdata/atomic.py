"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

TEMPORARY_SUFFIX = ".signdata-tmp"

_written: ContextVar[list[Path] | None] = ContextVar("written", default=None)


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
        temporary.replace(path)
        if (written_paths := _written.get()) is not None:
            written_paths.append(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def recording() -> Iterator[list[Path]]:
    """Collect the paths that this thread writes through `replacing`."""
    paths: list[Path] = []
    token = _written.set(paths)
    try:
        yield paths
    finally:
        _written.reset(token)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def remove_leftovers(folder: Path, spare: Callable[[Path], bool] = lambda path: False) -> None:
    """Delete the temporary files of killed writers. Call it only with the folder locked."""
    for leftover in folder.rglob(f".*{TEMPORARY_SUFFIX}"):
        if not spare(leftover):
            leftover.unlink(missing_ok=True)
