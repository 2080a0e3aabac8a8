"""Downloads that come in pieces, put together without copying."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from signdata.sources.blobs import Blob
from signdata.sources.members import DamagedSourceError

# AI Hub's NAME.part<N>, and the NAME.7z.001 of 7-Zip.
_PART = re.compile(r"(.+)(\.part)(\d+)|(.+\.(?:7z|zip|tar|gz|tgz))(\.)(\d{3})", re.IGNORECASE)
_ZIP_DISK = re.compile(r"(.+)\.z(\d{2,})", re.IGNORECASE)


class Whole(NamedTuple):
    name: str
    blob: Blob
    earlier_disks: Mapping[int, Blob]
    """The .z01, .z02, ... that go before a .zip."""


def whole_name(name: str) -> str:
    """The file that ``name`` is a piece of, or else ``name``."""
    if not name[-1:].isdigit():  # Asked of every file in a folder, and the patterns are slow.
        return name
    if part := _PART.fullmatch(name):
        name = part[1] or part[4]
    return f"{disk[1]}.zip" if (disk := _ZIP_DISK.fullmatch(name)) else name


def put_together(files: Mapping[str, Blob]) -> Iterator[Whole]:
    joined = _join_parts(files)
    disks: dict[str, dict[int, Blob]] = defaultdict(dict)
    for name in list(joined):
        if disk := _ZIP_DISK.fullmatch(name):
            disks[disk[1]][int(disk[2])] = joined.pop(name)
    for name, blob in joined.items():
        is_zip = name.lower().endswith(".zip")
        yield Whole(name, blob, disks.pop(name[:-4], {}) if is_zip else {})
    for stem in disks:
        raise _missing(f"{stem}.zip", "which is the last piece of its .z01 set")


def _join_parts(files: Mapping[str, Blob]) -> dict[str, Blob]:
    joined: dict[str, Blob] = {}
    sets: dict[tuple[str, str], dict[int, Blob]] = defaultdict(dict)
    for name, blob in files.items():
        if part := _PART.fullmatch(name):
            whole, mark, number = (group for group in part.groups() if group)
            sets[whole, mark][int(number)] = blob
        else:
            joined[name] = blob
    for (whole, mark), parts in sets.items():
        # A joined copy beside its pieces counts, unless the joining was cut short.
        if whole not in joined or joined[whole].size < sum(part.size for part in parts.values()):
            _check_complete(whole + mark, parts, digits=3 if mark == "." else 0)
            joined[whole] = Blob.joined(parts[number] for number in sorted(parts))
    return joined


def _check_complete(stem: str, parts: Mapping[int, Blob], digits: int) -> None:
    """The numbers count either pieces or, as AI Hub's do, the bytes before each piece."""
    numbers = sorted(parts)
    offsets = list(accumulate((parts[number].size for number in numbers[:-1]), initial=0))
    first = min(numbers[0], 1)
    places = list(range(first, first + len(numbers)))
    if numbers in (offsets, places):
        return
    counts_bytes = numbers[-1] >= max(part.size for part in parts.values())
    expected = offsets if counts_bytes else places
    place = next(n for n, number in enumerate(numbers) if number != expected[n])
    if counts_bytes and place:
        raise DamagedSourceError(
            f"{stem}{numbers[place - 1]} ends at byte {offsets[place]:,}, and the next piece "
            f"starts at {numbers[place]:,}: it is cut short, or {stem}{offsets[place]} is missing. "
            "Download it into the same folder, then repeat the command."
        )
    raise _missing(f"{stem}{expected[place]:0{digits}}", "a piece of a larger download")


def _missing(name: str, what: str) -> DamagedSourceError:
    return DamagedSourceError(
        f"{name}, {what}, is missing. Download it into the same folder, then repeat the command."
    )
