"""A pytest plugin: a deprecated call in this repository's code fails the test that reaches it.

A filter by module would miss some, since a warning names whichever frame its `stacklevel` reaches,
and Cython code has no frame to count. So the stack is read when the warning is shown.
"""

import linecache
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OURS = tuple(f"{ROOT / name}/" for name in ("signdata", "cli", "tests", "benchmarks", "schemas"))
KINDS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)

found = []


def our_call(frame, filename, lineno):
    """Where we made the call that `frame`, the innermost, is warned of or warns of."""
    while frame.f_globals is vars(warnings):
        frame = frame.f_back
    if "warn" in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
        frame = frame.f_back
    places = [(filename, lineno), (frame.f_code.co_filename, frame.f_lineno)]
    return next((f"{file}:{line}" for file, line in places if file.startswith(OURS)), None)


def watch():
    """Until pytest restores the module, as it does after collecting and after each test."""
    show = warnings.showwarning

    def note(message, category, filename, lineno, *rest):
        deprecates = issubclass(category, KINDS) or "Deprecat" in category.__name__
        if deprecates and (place := our_call(sys._getframe(1), filename, lineno)):
            found.append(f"{place}: {message}")
        show(message, category, filename, lineno, *rest)

    if show.__module__ != __name__:
        warnings.showwarning = note


@pytest.hookimpl(tryfirst=True)
def pytest_collectstart():
    watch()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    watch()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    yield
    if calls := dict.fromkeys(found):
        found.clear()
        pytest.fail("Deprecated calls:\n" + "\n".join(calls), pytrace=False)
