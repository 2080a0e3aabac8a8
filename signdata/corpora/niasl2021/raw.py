"""What the models of the label file and of the keypoint XML have in common."""

import reprlib
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from signdata.errors import SigndataError


class Raw(BaseModel):
    """Few real files are public, so unknown fields are kept, never refused."""

    model_config = ConfigDict(extra="allow", defer_build=True, coerce_numbers_to_str=True)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]


def _spelled_plainly(value: Any) -> Any:
    if isinstance(value, str) and str(int(value)) != value:
        raise ValueError("Input would not be written the same again")
    return _not_boolean(value)


PlainInt = Annotated[int, BeforeValidator(_spelled_plainly)]
"""Takes "7" for 7, but neither "007" nor true."""

_Shape = TypeVar("_Shape")
Usually = Annotated[_Shape | Any, Field(union_mode="left_to_right")]
"""A field that nothing is computed from. In any other shape, it is kept as it is."""

_Model = TypeVar("_Model", bound=Raw)
_FAULTS_SHOWN = 3


def validate(model: type[_Model], document: object, name: str) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()[:_FAULTS_SHOWN]]
        if error.error_count() > _FAULTS_SHOWN:
            faults.append(f"and {error.error_count() - _FAULTS_SHOWN:,} more")
        raise SigndataError(
            f"{name}: {'; '.join(faults)}. Correct the file, or download it again."
        ) from None


def _describe(fault: Any) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    place, message = place.lstrip("."), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        return f"{place} is missing"
    if fault["type"] == "value_error" and isinstance(fault["input"], list | np.ndarray):
        return f"{place}: {message}"
    found = reprlib.repr(fault["input"])
    return f"{place} is {found} ({message.replace('Input should', 'it should')})"
