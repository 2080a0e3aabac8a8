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
    if gpus == 1:
        return 0
    for seat in itertools.count():
        path = Path(tempfile.gettempdir()) / f"signdata-{getpass.getuser()}-gpu-{seat}.lock"
        lock = filelock.FileLock(path, timeout=0, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            continue
        _held.append(lock)
        break
    return seat % gpus
