"""File names, made the same whichever system or archiver wrote them."""

from __future__ import annotations

import os
import unicodedata

from signdata.atomic import WORK

_LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", ".git", ".ipynb_checkpoints", WORK}


def is_litter(name: str) -> bool:
    """Whether a file or folder is a by-product of some tool, and no part of a download."""
    return name in _LITTER or name.startswith("._")


def decode_name(raw: bytes) -> str:
    try:
        return unicodedata.normalize("NFC", raw.decode())
    except UnicodeDecodeError:
        # Archives made on Korean Windows, as AI Hub's are, name their files in its code page.
        return raw.decode("cp949", errors="replace")


def name_on_disk(name: str) -> str:
    return name if name.isascii() else decode_name(os.fsencode(name))


def member_name(name: str) -> str | None:
    """An archive's name for a file as a plain relative path, or None if it is litter."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    if not parts or any(map(is_litter, parts)):
        return None
    return unicodedata.normalize("NFC", "/".join(parts))


class MemberNames:
    """`member_name` under a prefix, for millions of files that share a few folders."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._raw_folder = b""
        self._folder: str | None = prefix + "/"

    def __call__(self, raw: bytes) -> str | None:
        folder, _, file = raw.rpartition(b"/")
        if not file.isascii() or file[:1] in b"._T" or b"\\" in file:
            name = member_name(decode_name(raw))
            return name and f"{self._prefix}/{name}"
        if folder != self._raw_folder:
            name = member_name(decode_name(folder) + "/x")
            self._raw_folder, self._folder = folder, name and f"{self._prefix}/{name[:-1]}"
        return self._folder and self._folder + file.decode()
