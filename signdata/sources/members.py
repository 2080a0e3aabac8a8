"""What every source has in common: it is a sequence of named files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from signdata.blobs import Blob
from signdata.errors import SigndataError
from signdata.limits import MAX_DOCUMENT_BYTES, MAX_MEMBER_BYTES, MIB
from signdata.progress import Advance

_DOCUMENTS = (".json", ".xml", ".csv", ".tsv", ".txt", ".xlsx", ".eaf")


class UnreadableMemberError(SigndataError):
    """One file cannot be read. The rest of its source can."""


class Member(ABC):
    """A file of a source. Unless kept, it can be read only until the next member is drawn."""

    __slots__ = ("name", "size")

    name: str
    """A posix path in NFC that starts with the source's name and has no ``..`` in it."""
    size: int

    @property
    def path(self) -> Path | None:
        """Where it lies on disk; None inside an archive."""
        return None

    @property
    def changed(self) -> int | None:
        """When it was last written, renamed or copied, in nanoseconds; None in archives."""
        return None

    @property
    def carried(self) -> int:
        """The bytes that this object holds in memory."""
        return 0

    def keep(self) -> Member:
        """A member that can be read at any time, and pickled. Free, except in a solid archive."""
        return self

    def read(self) -> bytes:
        if self.size > MAX_DOCUMENT_BYTES and (refusal := size_refusal(self.name, self.size)):
            raise UnreadableMemberError(refusal)
        return self._read()

    @abstractmethod
    def _read(self) -> bytes: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}, {self.size} bytes>"


class HeldMember(Member):
    __slots__ = ("_data",)

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.size = len(data)
        self._data = data

    @property
    def carried(self) -> int:
        return self.size

    def _read(self) -> bytes:
        return self._data

    def __reduce__(self) -> tuple[type[HeldMember], tuple[str, bytes]]:
        return HeldMember, (self.name, self._data)


class BlobMember(Member):
    __slots__ = ("blob",)

    def __init__(self, name: str, blob: Blob) -> None:
        self.name = name
        self.size = blob.size
        self.blob = blob

    def _read(self) -> bytes:
        return self.blob.read(0, self.size)


class RefusedMember(Member):
    """Listed so that it can be accounted for, although it cannot be read."""

    __slots__ = ("reason",)

    def __init__(self, name: str, size: int, reason: str) -> None:
        self.name = name
        self.size = size
        self.reason = reason

    def _read(self) -> bytes:
        raise UnreadableMemberError(self.reason)


def size_refusal(name: str, size: int) -> str | None:
    is_document = name.lower().endswith(_DOCUMENTS)
    limit = MAX_DOCUMENT_BYTES if is_document else MAX_MEMBER_BYTES
    if size <= limit:
        return None
    cure = "split it" if is_document else "keep it in a folder, where video of any size is linked"
    return (
        f"{name} holds {size / MIB:,.0f} MiB, and the limit for such a file is "
        f"{limit // MIB:,} MiB. Check that it is the right file, and {cure}."
    )


class Source(ABC):
    """A folder, an archive or a single file."""

    name: str
    location: Path
    """The folder or file on disk; of several pieces, the first."""
    size: int
    """Bytes on disk."""
    fingerprint: str
    """Changes when the content does, and not when the source is moved."""
    changed: int | None = None
    """Of loose files, the latest `Member.changed`, which a kept date cannot hide."""
    given: frozenset[str] = frozenset()
    """The members that the user also gave by their own names."""

    def members(self, advance: Advance | None = None) -> Iterator[Member]:
        """Every file, always in the same order. ``advance`` is told of `size` bytes in all."""
        remaining = self.size

        def report(amount: int) -> None:
            nonlocal remaining
            amount = min(amount, remaining)
            remaining -= amount
            if advance is not None:
                advance(amount)

        yield from self._members(report)
        report(remaining)

    @abstractmethod
    def _members(self, advance: Advance) -> Iterator[Member]: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"
