"""A worker process of the local pool: attempts arrive on stdin, outcomes leave on stdout."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from signdata import startup
from signdata.errors import SigndataError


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


def _follow(parent: int) -> None:
    """End this worker, and any program it started, when the parent is gone, however it went."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os.killpg(0, signal.SIGKILL)


def serve(parent: int) -> None:
    startup.take_process()
    if sys.platform != "win32":
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    # Move the pipes aside, so that a library that prints or a program that reads cannot touch them.
    attempts, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while True:
        try:
            attempt = pickle.load(attempts)
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)
        outcome = outcome_of(attempt)
        del attempt
        try:
            pickle.dump(outcome, outcomes)
            outcomes.flush()
        except BrokenPipeError:
            os._exit(0)
