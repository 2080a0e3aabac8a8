"""What goes wrong during long work, put as a cause and a cure."""

from __future__ import annotations

import errno
import os
from pathlib import Path

from signdata.errors import SigndataError

RESUME = "run the same command again: finished work is kept."

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_FORBIDDEN = {errno.EACCES, errno.EPERM, errno.EROFS}
_GONE = {errno.ENOENT, errno.ESTALE, errno.EIO, errno.ENODEV, errno.ENOTCONN}


class WorkerDiedError(SigndataError):
    """A task ended its worker's process more than once."""


class FatalFileError(SigndataError):
    """Reading this file has crashed a worker twice, so it is not tried again."""


def worker_died(key: str, file: str | None, how: str, cure: str) -> WorkerDiedError:
    where = f"{file} (task {key})" if file else f"task {key}"
    return WorkerDiedError(
        f"Workers died repeatedly while working on {where}: {how}. {cure}, then {RESUME}"
    )


def explain_os_error(error: OSError, output: Path) -> SigndataError | None:
    """The message for a fault of the disk or file system, or None for any other error."""
    if error.errno is None:
        return None
    cause = os.strerror(error.errno).lower()
    path = error.filename or output
    if error.errno in _NO_ROOM:
        return SigndataError(
            f"There is no room to write in {output}: {cause}. "
            f"Free some space or raise the quota, then {RESUME}"
        )
    if error.errno in _FORBIDDEN:
        return SigndataError(
            f"Cannot use {path}: {cause}. Sources must be readable and the output writable. "
            f"Change the permissions or the folder, then {RESUME}"
        )
    if error.errno in _GONE:
        return SigndataError(
            f"Lost access to {path}: {cause}. "
            f"Check that it is still there and that its disk is mounted, then {RESUME}"
        )
    return None
