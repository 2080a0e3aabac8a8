"""A column that holds a (frames, width) array in each row.

It is `datasets`' Array2D, which that library reads far faster than nested lists. Naming the
extension type in the field's metadata lets us write it without importing `datasets`.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Frames = NDArray[np.floating[Any]]


def frame_field(name: str, width: int, dtype: str) -> pa.Field:
    metadata = {
        "ARROW:extension:name": "datasets.features.features.Array2DExtensionType",
        "ARROW:extension:metadata": json.dumps([[None, width], dtype]),
    }
    return pa.field(name, pa.list_(pa.list_(pa.from_numpy_dtype(dtype))), metadata=metadata)


def _as_arrow(values: NDArray[Any]) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, values.size, [None, pa.py_buffer(values.reshape(-1))])


def pack_frames(arrays: Sequence[Frames | None], width: int, dtype: str) -> pa.Array:
    """A missing array becomes zero frames, since `datasets` cannot read a null one."""
    present = [array.reshape(len(array), width) for array in arrays if array is not None]
    values = np.concatenate([np.empty((0, width), dtype), *present], dtype=dtype)
    counts = [0, *(0 if array is None else len(array) for array in arrays)]
    frame_offsets = np.arange(0, values.size + 1, width, dtype=np.int32)
    frames = pa.ListArray.from_arrays(_as_arrow(frame_offsets), _as_arrow(values))
    return pa.ListArray.from_arrays(_as_arrow(np.cumsum(counts, dtype=np.int32)), frames)


def unpack_frames(column: pa.Array, width: int) -> tuple[list[int], Frames]:
    """The first frame of each row, and a read-only view of all the frames."""
    values = column.values.values
    if len(values) != len(column.values) * width:
        raise ValueError(f"its frames are not {width} numbers wide, as the manifest says")
    dtype = {pa.float16(): "float16", pa.uint8(): "uint8"}.get(values.type, "float32")
    frames: Frames = np.frombuffer(values.buffers()[1] or b"", dtype, len(values))
    starts = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1)
    return starts.tolist(), frames.reshape(-1, width)


def without_extension(column: pa.Array) -> pa.Array:
    """Once `datasets` is imported, Arrow wraps the column in that library's type."""
    return column.storage if isinstance(column, pa.ExtensionArray) else column
