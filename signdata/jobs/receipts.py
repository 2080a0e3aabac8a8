"""The proof that a task finished: its result, and the files it wrote."""

from __future__ import annotations

import functools
import os
import re
import secrets
import time
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from xxhash import xxh3_64_hexdigest

from signdata import atomic
from signdata.errors import SigndataError
from signdata.jobs.task import RESUME

_LARGE_BYTES = 16 << 20
_SETTLED_NANOSECONDS = 60 * 10**9


class WrittenFile(BaseModel):
    path: str
    size: int
    checksum: str
    changed_ns: int

    @classmethod
    def at(cls, path: Path, folder: Path, checksum: str | None) -> WrittenFile:
        status = path.stat()
        return cls(
            path=os.path.relpath(path, folder),
            size=status.st_size,
            checksum=checksum or atomic.checksum_of(path),
            changed_ns=status.st_ctime_ns,
        )

    def is_intact(self, folder: Path) -> bool:
        path = folder / self.path
        if not path.is_file():
            return False
        status = path.stat()
        if status.st_size != self.size:
            return False
        # Resuming must not read terabytes again, so an untouched file is trusted. Clocks tick
        # coarsely, though, and a fresh file could have been touched within one tick.
        settled = time.time_ns() - self.changed_ns > _SETTLED_NANOSECONDS
        untouched = settled and status.st_ctime_ns == self.changed_ns
        return untouched or atomic.checksum_of(path) == self.checksum


class _Heading(BaseModel):
    key: str
    files: list[WrittenFile]
    result_checksum: str


@dataclass(frozen=True)
class Receipts:
    """A file for each finished task: a line that lists what it wrote, then its result as JSON."""

    folder: Path
    """What the written files' paths are relative to."""
    home: Path
    run: str = field(default_factory=lambda: secrets.token_hex(8))

    def open(self) -> None:
        """Let this run's tasks write, and no others.

        A cluster's workers cannot be stopped in the middle of a task, so those of a stopped run
        may still be at work when the folder has passed to another job.
        """
        self.close()
        self.home.mkdir(exist_ok=True)
        (self.home / f"{self.run}.run").touch()

    def close(self) -> None:
        for permit in self.home.glob("*.run"):
            permit.unlink()

    def is_open(self) -> bool:
        return (self.home / f"{self.run}.run").exists()

    def _require_open(self) -> None:
        if not self.is_open():
            raise SigndataError(
                f"A worker cannot see {self.folder}, or it was removed. Every worker must reach "
                "the sources and the output under the same paths. See to that, then " + RESUME
            )

    def path(self, key: str) -> Path:
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", key)[:60]
        digest = xxh3_64_hexdigest(key.encode(errors="surrogatepass"))
        return self.home / f"{readable}-{digest}.jsonl"

    def issue(self, key: str, function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
        """Run a task and leave its receipt. This happens on the worker."""
        written: dict[Path, str | None] = {}

        def note(path: Path, checksum: str | None) -> None:
            self._require_open()
            written[path] = checksum

        self._require_open()
        with atomic.watching(note):
            value = function(*args)
        self._require_open()
        result = _envelope(function).model_construct(result=value).model_dump_json().encode()
        paths = sorted(filter(Path.is_file, written))
        files = [WrittenFile.at(path, self.folder, written[path]) for path in paths]
        for path in paths:
            if not path.is_relative_to(self.home.parent):  # the spool is read again
                _evict(path)
        heading = _Heading(key=key, files=files, result_checksum=xxh3_64_hexdigest(result))
        # No fsync: a receipt that a power cut tears fails its checksum, and the task runs again.
        self.path(key).write_bytes(heading.model_dump_json().encode() + b"\n" + result)
        return result

    def redeem(self, key: str) -> bytes | None:
        """A task's result, if it finished and all that it wrote is still whole."""
        try:
            first_line, _, result = self.path(key).read_bytes().partition(b"\n")
            heading = _Heading.model_validate_json(first_line)
        except (FileNotFoundError, ValidationError):
            return None
        whole = heading.result_checksum == xxh3_64_hexdigest(result)
        return result if whole and all(f.is_intact(self.folder) for f in heading.files) else None

    def any(self) -> bool:
        return next(self.home.glob("*.jsonl"), None) is not None


def decode_result(function: Callable[..., Any], result: bytes) -> Any:
    """Fresh results pass through JSON too, so that a resumed run sees exactly the same values."""
    return _envelope(function).model_validate_json(result).result  # type: ignore[attr-defined]


def _envelope(function: Callable[..., Any]) -> type[BaseModel]:
    while isinstance(function, functools.partial):
        function = function.func
    return _envelope_of(getattr(function, "__func__", function))


@functools.lru_cache(maxsize=64)
def _envelope_of(function: Callable[..., Any]) -> type[BaseModel]:
    # Only the return annotation is resolved: the others may be imported for type checking alone.
    def stand_in() -> None: ...

    stand_in.__annotations__ = {"return": function.__annotations__.get("return", Any)}
    returns = typing.get_type_hints(stand_in, function.__globals__, include_extras=True)["return"]
    config = ConfigDict(
        ser_json_inf_nan="constants", ser_json_bytes="base64", val_json_bytes="base64"
    )
    return create_model("Result", __config__=config, result=(returns, ...))


def _evict(path: Path) -> None:
    """Hand a large file's cache back for the next one, so that terabytes do not flush all else."""
    if hasattr(os, "posix_fadvise") and path.stat().st_size > _LARGE_BYTES:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
