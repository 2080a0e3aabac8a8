"""Read, check and spool the arrays that users bring."""

import io
import json
import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from signdata.errors import SigndataError
from signdata.extraction.extractor import Problem
from signdata.extraction.storing import id_in
from signdata.features.signjoey import is_signjoey, read_signjoey
from signdata.jobs.spool import Spooled, SpoolFile, spool_file
from signdata.limits import MAX_SAMPLE_FRAMES
from signdata.sources import Member


class CheckedArray(NamedTuple):
    spooled: Spooled
    peak: float
    """The largest magnitude."""
    checksum: str

    @property
    def width(self) -> int:
        return self.spooled.shape[1]

    @property
    def details(self) -> str:
        """For the stream's index, where it outlasts the array."""
        return json.dumps({"checksum": self.checksum})


@dataclass
class ArraysRead:
    """A task's result."""

    arrays: list[tuple[str, str, CheckedArray]] = field(default_factory=list)
    """Each with its id, and the name of its file."""
    problems: list[Problem] = field(default_factory=list)


def read_npy_files(members: Iterable[tuple[str, Member]], spool: Path, key: str) -> ArraysRead:
    result = ArraysRead()
    with spool_file(spool, key) as file:
        for sample, member in members:
            try:
                array = _spool(_parse_npy(member.read()), file)
            except SigndataError as error:
                result.problems.append(Problem(sample, "unreadable", f"{member.name}: {error}"))
            else:
                result.arrays.append((sample, member.name, array))
    return result


def read_signjoey_file(
    source: Path | Member, name: str, ids: Container[str], spool: Path, key: str
) -> ArraysRead:
    result = ArraysRead()
    with _open(source) as packed, spool_file(spool, key) as file:
        if not is_signjoey(packed, name):  # such as a list of ids called ids.train
            return result

        def keep(array: NDArray[Any]) -> CheckedArray | str:
            try:
                return _spool(array, file)
            except SigndataError as error:
                return f"{name}: {error}"

        for entry, array in read_signjoey(packed, name, keep):
            sample = id_in(entry, ids)
            if sample not in ids:
                result.problems.append(surplus(sample, name))
            elif isinstance(array, str):
                result.problems.append(Problem(sample, "unreadable", array))
            else:
                result.arrays.append((sample, name, array))
    return result


def surplus(sample: str, name: str) -> Problem:
    return Problem(sample, "surplus", f"{name} has an id that the data set lacks.")


def _open(source: Path | Member) -> IO[bytes]:
    if isinstance(source, Path):
        return source.open("rb")
    return source.path.open("rb") if source.path else io.BytesIO(source.read())


def _parse_npy(data: bytes) -> NDArray[Any]:
    """`np.load` would allocate whatever a damaged header asks for."""
    file = io.BytesIO(data)
    try:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
    except Exception:  # The header is Python source, and its parser fails in many ways.
        raise SigndataError("it is empty, damaged or not a NumPy array.") from None
    if dtype.kind not in "fiub":
        raise SigndataError(
            f"it holds {dtype}, not plain numbers. Pickled objects are never loaded."
        )
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != len(data) - file.tell():
        raise SigndataError(f"it is truncated or damaged: its size does not fit shape {shape}.")
    if not math.prod(shape):
        raise SigndataError(f"it has shape {shape}, and so no values.")
    return np.ndarray(shape, dtype, data, file.tell(), order="F" if fortran_order else "C")


def _spool(array: NDArray[Any], file: SpoolFile) -> CheckedArray:
    if array.ndim > 2 and len(array) == 1:
        raise SigndataError(f"its shape {array.shape} may have a batch axis. Save (frames, width).")
    if array.ndim < 2 or not array.size:
        raise SigndataError(f"it has shape {array.shape}, not (frames, width).")
    if len(array) > MAX_SAMPLE_FRAMES:
        raise SigndataError(f"it has {len(array):,} frames; the limit is {MAX_SAMPLE_FRAMES:,}.")
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.ascontiguousarray(array.reshape(len(array), -1), np.float32)
    peak = float(
        max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    )
    if math.isinf(peak):
        raise SigndataError(
            "it holds values that are infinite or beyond float32. Use NaN for missing."
        )
    return CheckedArray(file.add(values), peak, xxh3_64_hexdigest(values.data))
