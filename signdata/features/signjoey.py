"""Signjoey's feature files, such as `phoenix14t.pami0.train`, read without torch.

Each is a gzipped pickle of a list of dicts whose `sign` is a tensor, and each tensor holds further
pickles. A pickle may call anything; here it can reach only the few stand-ins below.
"""

import gzip
import io
import pickle
import re
import unicodedata
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from signdata.errors import SigndataError
from signdata.limits import MAX_MEMBER_BYTES

Kept = TypeVar("Kept")

_PUBLISHED_NAME = re.compile(r"pami0\.(train|dev|test)$", re.IGNORECASE)
_STORAGES = {"FloatStorage": "<f4", "HalfStorage": "<f2", "DoubleStorage": "<f8"}
_MALFORMED = (
    *(pickle.UnpicklingError, EOFError, zlib.error, gzip.BadGzipFile, RecursionError),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, MemoryError),
)


class _Refused(Exception):
    pass


@dataclass
class _Storage:
    values: NDArray[Any] | None


@dataclass(frozen=True)
class _Tensor:
    number: int


class _Memo(dict[int, object]):
    """Pickle remembers every value to the end, which would hold the whole file in memory."""

    def __setitem__(self, key: int, value: object) -> None:
        parts = value if isinstance(value, tuple) else (value,)
        bulky = any(isinstance(part, bytes | str) and len(part) > 4096 for part in parts)
        super().__setitem__(key, None if bulky else value)


class _Bounded:
    """A damaged length must not become an allocation."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_MEMBER_BYTES or len(data := self._file.read(size)) < size:
            raise EOFError
        return data

    def readline(self) -> bytes:
        return self._file.readline(1024)


# The C unpickler allows neither another memo nor fewer opcodes.
class _Unpickler(pickle._Unpickler):
    dispatch: ClassVar[dict[int, Any]] = {
        code: step
        for code, step in pickle._Unpickler.dispatch.items()
        if bytes([code])
        not in pickle.BUILD + pickle.BYTEARRAY8 + pickle.EXT1 + pickle.EXT2 + pickle.EXT4
    }

    def __init__(self, file: IO[bytes] | gzip.GzipFile, names: dict[str, object]) -> None:
        super().__init__(_Bounded(file))
        self.memo = _Memo()
        self._names = names

    def find_class(self, module: str, name: str) -> object:
        if f"{module}.{name}" not in self._names:
            raise _Refused(f"{module}.{name}")
        return self._names[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> object:
        return pid


def is_signjoey(file: IO[bytes], name: str) -> bool:
    """By its first bytes. One named like the published files counts anyhow: it is damaged."""
    try:
        with gzip.GzipFile(fileobj=file) as unpacked:
            return bool(_PUBLISHED_NAME.search(name)) or unpacked.read(1) == pickle.PROTO
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
    finally:
        file.seek(0)


def read_signjoey(
    file: IO[bytes], name: str, keep: Callable[[NDArray[Any]], Kept]
) -> list[tuple[str, Kept]]:
    """The name of each entry, and what `keep` made of its tensor, which is dropped at once."""
    kept: list[Kept] = []

    def rebuild(storage: _Storage, offset: int, shape: Any, strides: Any, *_: object) -> _Tensor:
        values, storage.values = storage.values, None
        if values is None or np.prod(shape, dtype=object) > values.size:
            raise ValueError
        size = values.itemsize
        # NumPy checks that the strides stay inside the buffer.
        view = np.ndarray(shape, values.dtype, values, offset * size, [s * size for s in strides])
        kept.append(keep(view))
        return _Tensor(len(kept) - 1)

    names: dict[str, object] = {
        "torch._utils._rebuild_tensor_v2": rebuild,
        "torch._utils._rebuild_tensor": rebuild,
        "torch.storage._load_from_bytes": _read_storage,
        "collections.OrderedDict": dict,
        "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),  # bytes, in protocol 2
    }
    try:
        with gzip.GzipFile(fileobj=file) as unpacked:
            entries = _Unpickler(unpacked, names).load()
            unpacked.read(1)  # The checksum is tested at the end.
        return [(unicodedata.normalize("NFC", e["name"]), kept[e["sign"].number]) for e in entries]
    except _Refused as refused:
        raise SigndataError(
            f"{name} asks for {refused}, and code named in a data file is never run. A Signjoey "
            "file holds only text and float tensors; save other features as .npy files."
        ) from None
    except _MALFORMED:
        raise SigndataError(
            f"{name} is truncated, damaged, or not a Signjoey file (a gzipped pickle of dicts "
            "with `name` and `sign`). Download it again."
        ) from None


def _read_storage(data: bytes) -> _Storage:
    """`torch.save`'s old layout: three headers, the storage's description, its key, its values."""
    file = io.BytesIO(data)
    names: dict[str, object] = {f"torch.{storage}": dtype for storage, dtype in _STORAGES.items()}
    _, _, _, description, _ = (_Unpickler(file, names).load() for _ in range(5))
    _, dtype, _, _, count, *_ = description
    if dtype not in _STORAGES.values() or int.from_bytes(file.read(8), "little") != count:
        raise ValueError
    return _Storage(np.frombuffer(data, dtype, count, file.tell()))
