"""Which file of the sources a cell of a table means.

A cell is only ever matched against the files that were found. It is never opened as a path, so a
table cannot pull in anything that the user did not give.
"""

import posixpath
import re
import unicodedata

from signdata.corpora.reader import Found, Role
from signdata.errors import SigndataError, some_of
from signdata.video import is_video_name


def locate(found: Found, role: Role, cell: str, table: str) -> str:
    """The file that a cell means: beside the table, or else the only one whose path fits."""
    path = posixpath.normpath(unicodedata.normalize("NFC", cell).replace("\\", "/"))
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(table), path))
    alike = found.paths_like(role, beside, whole=True)
    if beside in alike:
        return alike[beside]
    if found.was_rejected(beside):
        raise SigndataError(f"{beside} was rejected; its own line in the report says why.")
    fitting = {key for name, key in alike.items() if name.casefold() == beside.casefold()}
    fitting = fitting or _by_ending(found, role, path)
    if not fitting:
        raise SigndataError(
            f"{cell} is not among the usable files of the sources. "
            "Check the name, or give its folder as a further source."
        )
    return _the_only(fitting, cell)


def _by_ending(found: Found, role: Role, path: str) -> set[str]:
    """The files whose path ends in this one, or in whose path this one ends."""
    tail = re.sub(r"^(\.\./|/)+", "", path)
    namesakes = found.paths_like(role, tail)
    for slash in re.finditer("/", tail):
        namesakes |= found.paths_like(role, tail[slash.end() :], whole=True)
    wanted = f"/{tail.casefold()}"
    fitting = {
        key
        for name, key in namesakes.items()
        if (ours := f"/{name.casefold()}").endswith(wanted) or wanted.endswith(ours)
    }
    taken = {key for name, key in namesakes.items() if _beside_another_table(found, name, path)}
    return fitting - taken


def _beside_another_table(found: Found, name: str, path: str) -> bool:
    """Where each signer's folder has a table and a `1.mp4`, none may stand in for another's."""
    fits = name.casefold().endswith(f"/{path.casefold()}")
    return fits and found.has_table_in(name[: -len(path) - 1])


def video_named_after(found: Found, sample_id: str) -> str | None:
    """With no `video` column, a video or a folder of frames may bear the sample's id."""
    files, folders = (found.paths_like(Role.VIDEO, sample_id + end) for end in (".mp4", ""))
    fitting = {
        key
        for name, key in (files | folders).items()
        if f"/{without_extension(name)}".endswith(f"/{sample_id}")
    }
    return _the_only(fitting, sample_id) if fitting else None


def without_extension(recording: str) -> str:
    return posixpath.splitext(recording)[0] if is_video_name(recording) else recording


def _the_only(names: set[str], wanted: str) -> str:
    if len(names) > 1:
        raise SigndataError(f"{wanted} could mean {some_of(sorted(names))}. Give more of its path.")
    return min(names)
