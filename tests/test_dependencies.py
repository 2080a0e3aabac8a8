import re
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_package_has_lower_bounds_and_the_constraints_upper_ones():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [settings["build-system"]["requires"], settings["project"]["dependencies"]]
    groups += settings["project"]["optional-dependencies"].values()
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[\w.-]+<=[\w.]+", line) for line in lines)
    highest = {canonicalize_name(line.split("<=")[0]): line.split("<=")[1] for line in lines}
    for requirement in (Requirement(line) for group in groups for line in group):
        if requirement.name != "signdata":
            assert {bound.operator for bound in requirement.specifier} <= {">="}, requirement
            assert highest[canonicalize_name(requirement.name)] in requirement.specifier


LIBRARY = """
import warnings

def old(stacklevel, category=DeprecationWarning):
    warnings.warn("going", category, stacklevel)

def careless():
    old(2)
"""

CALLS = """
import functools, warnings, library, pytest

@pytest.mark.parametrize("stacklevel", [1, 2, 3])
def test_python_library(stacklevel):
    library.old(stacklevel, FutureWarning)

@pytest.mark.parametrize("stacklevel", [1, 2])
def test_compiled_library(stacklevel):  # Like Cython code, a partial has no frame.
    call = functools.partial(warnings.warn, "going", DeprecationWarning, stacklevel)
    call()

def test_the_library_s_own_call():
    library.careless()

def test_another_kind_of_warning():
    library.old(2, UserWarning)
"""


def test_only_our_own_deprecated_calls_fail_a_test_whatever_their_stacklevel(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/deprecations.py").write_bytes((ROOT / "tests/deprecations.py").read_bytes())
    (tmp_path / "tests/test_calls.py").write_text(CALLS)
    (tmp_path / "library.py").write_text(LIBRARY)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.deprecations", "tests"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"^ERROR \S+::(\S+)", report, re.MULTILINE) == [
        *(f"test_python_library[{stacklevel}]" for stacklevel in (1, 2, 3)),
        *(f"test_compiled_library[{stacklevel}]" for stacklevel in (1, 2)),
    ]


def test_that_rule_holds_in_this_suite(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tests.deprecations")
