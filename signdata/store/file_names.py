"""File names for ids, which may hold anything."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

_UNSAFE = re.compile(r"[^A-Za-z0-9_.\-\uac00-\ud7a3]|^\.|\.$")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST = 70  # Characters; Hangul takes three bytes each, and a name may have 255.


def file_stems(ids: Iterable[str]) -> list[str]:
    """A name for each id that is safe in any folder on any system, and unlike the others.

    A plain id is its own name. Any other is cleaned, and `~` and a digest tell it apart.
    """
    ids = list(ids)
    # macOS and Windows take names that differ in letter case for the same file.
    spellings = Counter(sample_id.lower() for sample_id in ids)
    return [
        sample_id if spellings[sample_id.lower()] == 1 and _plain(sample_id) else _marked(sample_id)
        for sample_id in ids
    ]


def _plain(sample_id: str) -> bool:
    fits = 0 < len(sample_id.encode()) <= 3 * _LONGEST
    return fits and not _UNSAFE.search(sample_id) and not _WINDOWS_DEVICE.match(sample_id)


def _marked(sample_id: str) -> str:
    digest = hashlib.blake2b(sample_id.encode(), digest_size=8).hexdigest()
    return f"{_UNSAFE.sub('_', sample_id[:_LONGEST]).replace('.', '_')}~{digest}"
