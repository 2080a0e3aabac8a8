"""Worker processes on this machine.

`concurrent.futures` will not do: it either forks a process that has threads or runs the user's
script again in each worker, cannot tell which task a dead worker held, and leaves its workers
behind when the parent is killed.
"""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar, cast

from signdata.jobs.child import (
    THREAD_SETTINGS,
    Child,
    ChildEndedError,
    outcome_of,
    result_of,
    widen,
)
from signdata.jobs.task import Attempt, worker_died

R = TypeVar("R")

_CRASHES = {"SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL"}


class LocalPool:
    """Starts a worker only when a task finds none idle."""

    def __init__(self, workers: int, threads_each: int) -> None:
        self._size = workers
        self._threads_each = threads_each
        self._feeders = ThreadPoolExecutor(workers, thread_name_prefix="signdata-feeder")
        self._workers: set[Child] = set()
        self._idle: list[Child] = []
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
                (outcome,) = worker.call(map, outcome_of, [attempt])
            except ChildEndedError:
                ending = self._retire(worker)
            except Exception:
                self._retire(worker)  # it may hold half a pickle
                raise
            else:
                self._idle.append(worker)
                return cast("R", result_of(outcome))
            file = attempt.last_file()
            if ending not in _CRASHES or file is None or file in attempt.fatal:
                if None in suspects:
                    raise worker_died(attempt.task.key, file, *_diagnose(ending))
                suspects.add(None)
            elif file in suspects:
                attempt.fatal.add(file)
            else:
                suspects.add(file)

    def _take(self) -> Child:
        with self._guard:
            if self._closed:
                raise RuntimeError("The pool is closed.")
            if self._idle:
                return self._idle.pop()
            worker = Child(dict.fromkeys(THREAD_SETTINGS, str(self._threads_each)) | os.environ)
            widen(worker.requests)
            self._workers.add(worker)
            return worker

    def _retire(self, worker: Child) -> str:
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
