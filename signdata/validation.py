"""Pydantic's findings in plain words, and stored JSON files that state their format's version."""

import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from signdata.errors import SigndataError
from signdata.limits import MAX_DOCUMENT_BYTES, MIB

Model = TypeVar("Model", bound=BaseModel)

_FAULTS_SHOWN = 3
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 60


def describe(error: ValidationError) -> str:
    """The first few faults, as in `fps is 'x', but it should be a valid number; id is missing`."""
    faults = [describe_fault(fault) for fault in error.errors()[:_FAULTS_SHOWN]]
    if (more := error.error_count() - _FAULTS_SHOWN) > 0:
        faults.append(f"and {more:,} more")
    return "; ".join(faults)


def describe_fault(fault: Mapping[str, Any]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    place, message = "".join(steps).lstrip("."), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        return f"{place} is missing"
    if not place:
        return str(message)
    if message.startswith("Input "):
        return f"{place} is {_BRIEF.repr(fault['input'])}, but it {message.removeprefix('Input ')}"
    if fault["type"] != "value_error":
        return f"{place} is {_BRIEF.repr(fault['input'])} ({message})"
    return f"{place}: {message}"


def read_versioned(
    path: Path, model: type[Model], newest: int, damaged: Callable[[Path, str], SigndataError]
) -> Model:
    """A JSON file whose `format_version` is at most `newest`. `damaged` words a fault."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise damaged(path, f"it is larger than {MAX_DOCUMENT_BYTES // MIB} MiB")
    try:
        document = from_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise damaged(path, str(error)) from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(path, "it has no format version")
    if version > newest:
        raise SigndataError(
            f"{path} has format version {version}, and this signdata reads up to {newest}. "
            "Upgrade signdata: in your clone, run `git pull && pip install .`"
        )
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise damaged(path, describe(error)) from None
