"""A fresh Python process that is spoken to through pipes, and runs none of the user's script."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import IO, Any, TypeVar, cast

import cloudpickle

from signdata import startup
from signdata.errors import SigndataError

Item = TypeVar("Item")

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PIPE_BYTES = 1 << 20
_LAST_WORDS_SECONDS = 10


class ChildEndedError(Exception):
    """The process ended before it had answered. `Child.close` says how."""


class Child:
    """A process with this one's import path, which runs the code `setup` and then takes calls."""

    def __init__(self, environment: Mapping[str, str], setup: str = "pass") -> None:
        code = (
            "import sys; sys.path[:] = sys.argv[1:]; "
            f"{setup}; from signdata.jobs.child import serve; serve({os.getpid()})"
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", code, *map(os.fspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            process_group=0,  # Ctrl-C reaches the parent alone, which ends its children
        )
        self.requests = cast("IO[bytes]", self.process.stdin)
        self.replies = cast("IO[bytes]", self.process.stdout)

    def call(self, function: Callable[..., Iterable[Item]], *args: Any) -> Iterator[Item]:
        """The items of ``function(*args)``, none of them None, as the child makes them."""
        try:
            # Pickling straight into the pipe writes large values with no copy in between.
            cloudpickle.dump((function, args), self.requests)
            self.requests.flush()
            while (item := pickle.load(self.replies)) is not None:
                yield item
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            # Its pipes close before it ends, and killing it meanwhile would hide why it does.
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_LAST_WORDS_SECONDS)
            raise ChildEndedError from None

    def kill(self) -> None:
        if sys.platform == "win32":
            self.process.kill()
        else:  # the group may outlive its leader, and keeps its number as long as it does
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> str:
        """End the process, and say how it ended: a signal's name, or its exit status."""
        self.kill()
        status = self.process.wait()
        with suppress(BrokenPipeError):
            self.requests.close()
        self.replies.close()
        names = {-number: number.name for number in signal.Signals}
        return names.get(status) or f"exit status {status}"


def serve(parent: int) -> None:
    """The child's side: calls arrive on stdin, and their items leave on stdout."""
    startup.take_process()
    if sys.platform != "win32":
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    # Move the pipes aside, so that a library that prints or a program that reads cannot touch them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        while True:
            _answer(replies, *pickle.load(requests))
    os._exit(0)


def _answer(replies: IO[bytes], function: Callable[..., Iterable[Any]], args: Any) -> None:
    for item in chain(function(*args), [None]):
        pickle.dump(item, replies, protocol=5)
        replies.flush()


def _follow(parent: int) -> None:
    """End this process, and any program it started, when the parent is gone, however it went."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os.killpg(0, signal.SIGKILL)


def outcome_of(attempt: Callable[[], Any]) -> bytes:
    """The pickled result or exception, in a form that `result_of` is sure to read."""
    try:
        return bytes(cloudpickle.dumps((attempt(), None)))
    except Exception as error:
        return _pickled_failure(error)


def result_of(outcome: bytes) -> Any:
    result, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return result


def _pickled_failure(error: Exception) -> bytes:
    expected = isinstance(error, SigndataError)
    trace = "".join(traceback.format_exception(error))
    if not expected:
        error.add_note(f"In the worker:\n{trace}")
    try:
        outcome = bytes(cloudpickle.dumps((None, error)))
        pickle.loads(outcome)
    except Exception:
        return pickle.dumps((None, SigndataError(str(error)) if expected else RuntimeError(trace)))
    return outcome


def widen(pipe: IO[bytes]) -> None:
    """For the pipe that carries the bulk."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # past the user's allowance of pipe memory
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
