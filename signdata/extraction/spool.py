"""Arrays parked on disk in the order they were made, until they are put in the samples' order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from signdata.atomic import replacing

SUFFIX = ".rows"


class Spooled(NamedTuple):
    file: str
    offset: int
    frames: int
    width: int
    dtype: str

    def read(self, spool: Path) -> NDArray[Any]:
        count = self.frames * self.width
        values = np.fromfile(spool / self.file, self.dtype, count, offset=self.offset)
        return values.reshape(self.frames, self.width)


class Problem(NamedTuple):
    id: str
    kind: str
    detail: str


@dataclass
class Piece:
    """What one task made."""

    rows: list[tuple[str, Spooled]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class SpoolFile:
    def __init__(self, name: str, file: BinaryIO) -> None:
        self._name = name
        self._file = file

    def add(self, array: NDArray[Any]) -> Spooled:
        offset = self._file.tell()
        self._file.write(np.ascontiguousarray(array).data)
        frames, width = array.shape
        return Spooled(self._name, offset, frames, width, array.dtype.str)


@contextmanager
def spool_file(spool: Path, key: str) -> Iterator[SpoolFile]:
    with replacing(spool / f"{key}{SUFFIX}") as temporary, temporary.open("wb") as file:
        yield SpoolFile(f"{key}{SUFFIX}", file)
