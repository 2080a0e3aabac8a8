"""A fresh Python process that is spoken to through pipes, and runs none of the user's script."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, cast

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PIPE_BYTES = 1 << 20


class Child:
    """Runs `code` with this process's import path."""

    def __init__(self, code: str, environment: Mapping[str, str]) -> None:
        start = f"import sys; sys.path[:] = sys.argv[1:]; {code}"
        self.process = subprocess.Popen(
            [sys.executable, "-c", start, *map(os.fspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            process_group=0,  # Ctrl-C reaches the parent alone, which ends its children
        )
        self.requests = cast("IO[bytes]", self.process.stdin)
        self.replies = cast("IO[bytes]", self.process.stdout)

    def wait_and_close(self) -> int:
        status = self.process.wait()
        with suppress(BrokenPipeError):
            self.requests.close()
        self.replies.close()
        return status


def widen(pipe: IO[bytes]) -> None:
    """For the pipe that carries the bulk."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # past the user's allowance of pipe memory
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
