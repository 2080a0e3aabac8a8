"""Paths by how they end, since very many may share a file name, as in `s000123/color.mp4`."""

import posixpath
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

_LAST_CHARACTER = "\U0010ffff"


class PathIndex:
    def __init__(self, names: Iterable[str]) -> None:
        pairs = sorted((_backwards(name), name) for name in names)
        self._keys = [key for key, _ in pairs]
        self._names = [name for _, name in pairs]

    def like(self, path: str, whole: bool) -> list[str]:
        """Those that end in `path`, or are the `whole` of it, whatever the case or extension."""
        key = _backwards(path)
        end = bisect_right(self._keys, key if whole else key + _LAST_CHARACTER)
        return self._names[bisect_left(self._keys, key) : end]


def _backwards(path: str) -> str:
    return f"/{posixpath.splitext(path)[0]}".casefold()[::-1]
