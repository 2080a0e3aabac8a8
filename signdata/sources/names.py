"""File names, made the same whichever system or archiver wrote them.

A name that is not marked as Unicode is bare bytes, and `C3 A5` is å in UTF-8 and 책 in code page
949. So an encoding is chosen for a whole source, and never for each name.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Sequence

from signdata.atomic import WORK
from signdata.errors import DamagedSourceError, UsageError

UTF_8 = "utf-8"
LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", ".git", ".ipynb_checkpoints", WORK}
# A character of three bytes, or macOS's separate accent: no real name in a code page has either.
_ONLY_IN_UTF_8 = re.compile(rb"[\xe0-\xf4][\x80-\xbf]{2}|[A-Za-z]\xcc[\x80-\xbf]")


def is_litter(name: str) -> bool:
    """Whether a file or folder is a by-product of some tool, and no part of a download."""
    return name in LITTER or name.startswith("._")


def check_encoding(encoding: str) -> None:
    try:
        b"a/b".decode(encoding).index("a/b")
    except (LookupError, ValueError):
        raise UsageError(
            f"--names-encoding {encoding} is no encoding of file names. "
            "Give one such as cp949, cp850 or utf-8."
        ) from None


def _decodes(raw: bytes, encoding: str) -> bool:
    try:
        raw.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _plainly_utf_8(raw: bytes) -> bool:
    return bool(_ONLY_IN_UTF_8.search(raw)) and _decodes(raw, UTF_8)


def one_encoding(source: str, names: Sequence[bytes], offered: Sequence[str]) -> str:
    """UTF-8 if the names leave no doubt, and else the first of `offered` that reads them all."""
    joined = b"\n".join(names)
    if not names or _plainly_utf_8(joined):
        return UTF_8
    for encoding in offered:
        if _decodes(joined, encoding):
            return encoding
    tried = offered[0] if offered else UTF_8
    raise _unknown(source, next((raw for raw in names if not _decodes(raw, tried)), names[0]))


def _unknown(source: str, raw: bytes) -> DamagedSourceError:
    makers = {UTF_8: "macOS, Linux", "cp949": "Korean Windows", "cp850": "Western Windows"}
    readings = [
        f"{raw.decode(encoding)!r} in {encoding} ({maker})"
        for encoding, maker in makers.items()
        if _decodes(raw, encoding)
    ]
    return DamagedSourceError(
        f"{source} does not say how its file names are encoded. One of them reads "
        f"{', or '.join(readings)}. Give the encoding that fits them all with --names-encoding, "
        "or rename the files."
    )


def name_on_disk(name: str, source: str, encoding: str | None = None) -> str:
    """A folder unpacked with its names in `encoding` may also hold its user's own, in UTF-8."""
    if name.isascii():
        return name
    raw = os.fsencode(name)
    offered = [encoding, UTF_8] if encoding else [UTF_8]
    return unicodedata.normalize("NFC", raw.decode(one_encoding(source, [raw], offered)))


def member_name(name: str) -> str | None:
    """An archive's name for a file as a plain relative path, or None if it is litter."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    if not parts or any(map(is_litter, parts)):
        return None
    return unicodedata.normalize("NFC", "/".join(parts))


class MemberNames:
    """`member_name` under an archive's name, for millions of files that share a few folders.

    A tar has no list of its files, so the first name that needs an encoding settles it.
    """

    def __init__(self, archive: str, offered: Sequence[str], settled: bool = False) -> None:
        self._archive, self._offered, self._settled = archive, offered, settled
        self._raw_folder = b""
        self._folder: str | None = archive + "/"

    def __call__(self, raw: bytes) -> str | None:
        folder, _, file = raw.rpartition(b"/")
        if not file.isascii() or file[:1] in b"._T" or b"\\" in file:
            return self.of_unicode(self._decoded(raw))
        if folder != self._raw_folder:
            name = self.of_unicode(self._decoded(folder) + "/x")
            self._raw_folder, self._folder = folder, name and name[:-1]
        return self._folder and self._folder + file.decode()

    def of_unicode(self, name: str) -> str | None:
        return (plain := member_name(name)) and f"{self._archive}/{plain}"

    def _decoded(self, raw: bytes) -> str:
        if not (self._settled or raw.isascii()):
            self._offered = [one_encoding(self._archive, [raw], self._offered)]
            self._settled = True
        try:
            return raw.decode(self._offered[0])
        except UnicodeDecodeError:
            raise _unknown(self._archive, raw) from None
