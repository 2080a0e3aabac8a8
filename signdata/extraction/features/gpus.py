"""Count this machine's GPUs, and share them out among worker processes."""

import ctypes
import functools
import getpass
import itertools
import logging
import sys
import tempfile
from pathlib import Path

import filelock

from signdata.extras import require

logger = logging.getLogger(__name__)

_held: list[filelock.BaseFileLock] = []


@functools.cache
def count() -> int:
    """Torch takes seconds to import, so it is asked only if the driver has a GPU to show."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    if driver.cuInit(0) != 0:
        return 0
    require("features", "torch", "timm")
    import torch

    if not torch.cuda.is_available():
        logger.warning("This machine has a GPU, but this build of PyTorch cannot use it.")
        return 0
    return torch.cuda.device_count()


@functools.cache
def claim(gpus: int) -> int:
    """The GPU that the fewest of this user's workers hold. It is held until the process ends."""
    # Jobs that see different cards each count theirs from 0, so a seat goes by the card's UUID.
    cards = [_uuid(index) for index in range(gpus)]
    for seat in itertools.count():
        turn, index = divmod(seat, gpus)
        name = f"signdata-{getpass.getuser()}-gpu-{cards[index]}-{turn}.lock"
        lock = filelock.FileLock(Path(tempfile.gettempdir()) / name, timeout=0, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            continue
        _held.append(lock)
        break
    return index


def _uuid(index: int) -> str:
    import torch

    return str(torch.cuda.get_device_properties(index).uuid)
