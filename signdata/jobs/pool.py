"""Worker processes on this machine.

`concurrent.futures` will not do: it either forks a process that has threads or runs the user's
script again in each worker, cannot tell which task a dead worker held, and leaves its workers
behind when the parent is killed.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar, cast

import cloudpickle

from signdata.jobs.child import THREAD_SETTINGS, Child, widen
from signdata.jobs.faults import worker_died
from signdata.jobs.task import Attempt
from signdata.jobs.worker import result_of

R = TypeVar("R")

_CRASHES = {"SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL"}
_LAST_WORDS_SECONDS = 10


class _Worker(Child):
    def __init__(self, threads: int) -> None:
        super().__init__(
            f"from signdata.jobs.worker import serve; serve({os.getpid()})",
            dict.fromkeys(THREAD_SETTINGS, str(threads)) | os.environ,
        )
        widen(self.requests)

    def perform(self, attempt: Attempt[Any]) -> bytes | None:
        """The outcome, or None if the process died."""
        try:
            # Pickling straight into the pipe writes large values with no copy in between.
            cloudpickle.dump(attempt, self.requests)
            self.requests.flush()
            return cast("bytes", pickle.load(self.replies))
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self._await_end()
            return None

    def _await_end(self) -> None:
        """Its pipes close before it ends, and killing it meanwhile would hide why it does."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_LAST_WORDS_SECONDS)

    def kill(self) -> None:
        if sys.platform == "win32":
            self.process.kill()
        else:  # the group may outlive its leader, and keeps its number as long as it does
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> str:
        """End the process, and say how it ended."""
        self.kill()
        status = self.wait_and_close()
        names = {-number: number.name for number in signal.Signals}
        return names.get(status) or f"exit status {status}"


class LocalPool:
    """Starts a worker only when a task finds none idle."""

    def __init__(self, workers: int, threads_each: int) -> None:
        self._size = workers
        self._threads_each = threads_each
        self._feeders = ThreadPoolExecutor(workers, thread_name_prefix="signdata-feeder")
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._guard = threading.Lock()
        self._closed = False

    def capacity(self) -> int:
        return self._size

    def submit(self, attempt: Attempt[R]) -> Future[R]:
        return self._feeders.submit(self._see_through, attempt)

    def close(self) -> None:
        with self._guard:
            self._closed = True
            for worker in self._workers:
                worker.kill()
        self._feeders.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _see_through(self, attempt: Attempt[R]) -> R:
        """One death may be bad luck. Two crashes on one file condemn it; others stop the run."""
        suspects: set[str | None] = set()
        while True:
            worker = self._take()
            try:
                outcome = worker.perform(attempt)
            except Exception:
                self._retire(worker)  # it may hold half a pickle
                raise
            if outcome is not None:
                self._idle.append(worker)
                return cast("R", result_of(outcome))
            ending = self._retire(worker)
            file = attempt.last_file()
            if ending not in _CRASHES or file is None or file in attempt.fatal:
                if None in suspects:
                    raise worker_died(attempt.task.key, file, *_diagnose(ending))
                suspects.add(None)
            elif file in suspects:
                attempt.fatal.add(file)
            else:
                suspects.add(file)

    def _take(self) -> _Worker:
        with self._guard:
            if self._closed:
                raise RuntimeError("The pool is closed.")
            if self._idle:
                return self._idle.pop()
            worker = _Worker(self._threads_each)
            self._workers.add(worker)
            return worker

    def _retire(self, worker: _Worker) -> str:
        with self._guard:
            self._workers.discard(worker)
        return worker.close()


def _diagnose(ending: str) -> tuple[str, str]:
    if ending == "SIGKILL":
        return (
            "killed by the system, most likely for lack of memory",
            "Ask for more memory or use fewer --workers",
        )
    return f"ended by {ending}", "Mend what is printed above, if anything, or try --workers 1"
