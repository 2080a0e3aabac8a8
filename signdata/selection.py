"""Which samples to take. Python and every command share this one definition."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypedDict

Names = str | Collection[str]

_FLAG_WORDS = {
    "one_to_one": ("texts with one translation", ""),
    "one_per_text": ("one translation of each text", ""),
    "synthetic": ("synthetic texts", "no synthetic texts"),
    "complete_dates": ("complete dates", "incomplete dates"),
    "studio": ("studio recordings", "crowd recordings"),
    "has_video": ("with video", "without video"),
    "aligned": ("video as long as its span", "video of another length than its span"),
}
_VALUE_WORDS = {
    "split": "{} split",
    "keypoints": "with {} keypoints",
    "min_duration": "at least {:g} s",
    "max_duration": "at most {:g} s",
    "ids": "ids: {}",
    "split_file": "splits from {}",
}


def _criterion(meaning: str, default: bool | None = None) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A sample is taken if it meets every criterion that is set."""

    split: Names | None = _criterion("train, validation, test or unassigned.")
    one_to_one: bool = _criterion("Only texts with exactly one translation in any split.", False)
    one_per_text: bool = _criterion("One translation for each text: the first by id.", False)
    synthetic: bool | None = _criterion("Only synthetic texts, or none.")
    complete_dates: bool | None = _criterion("Only samples whose dates are complete, or are not.")
    studio: bool | None = _criterion("Only studio recordings, or only crowd ones.")
    keypoints: Literal["2d", "3d"] | None = _criterion("Only samples with 2d, or 3d, keypoints.")
    has_video: bool | None = _criterion("Only samples with video, or without.")
    aligned: bool | None = _criterion("Only samples whose video is as long as their span, or not.")
    category: Names | None = _criterion("Only these categories.")
    signer: Names | None = _criterion("Only these signers.")
    gloss: Names | None = _criterion("Only samples with one of these glosses or its # variants.")
    min_duration: float | None = _criterion("At least this many seconds.")
    max_duration: float | None = _criterion("At most this many seconds.")
    ids: Collection[str] | Path | None = _criterion("A file of ids, one a line.")
    split_file: str | Path | None = _criterion("Take the splits from this file of ids.")

    def criteria(self) -> dict[str, Any]:
        """The criteria that are set."""
        values = ((item, getattr(self, item.name)) for item in fields(self))
        return {item.name: value for item, value in values if value is not item.default}

    def describe(self) -> str:
        """One stable line, for signatures and messages."""
        described = [f"{name}={_describe(value)}" for name, value in self.criteria().items()]
        return ",".join(described) or "all"

    def in_words(self) -> str:
        """For readers: `test split, with video`. Empty if no criterion is set."""
        return ", ".join(_in_words(name, value) for name, value in self.criteria().items())


class Criteria(TypedDict, total=False):
    """`Selection` as keyword arguments."""

    split: Names | None
    one_to_one: bool
    one_per_text: bool
    synthetic: bool | None
    complete_dates: bool | None
    studio: bool | None
    keypoints: Literal["2d", "3d"] | None
    has_video: bool | None
    aligned: bool | None
    category: Names | None
    signer: Names | None
    gloss: Names | None
    min_duration: float | None
    max_duration: float | None
    ids: Collection[str] | Path | None
    split_file: str | Path | None


def _in_words(name: str, value: Any) -> str:
    if name in _FLAG_WORDS:
        return _FLAG_WORDS[name][not value]
    shown = value if name.endswith("_duration") else _describe(value, " or ")
    return _VALUE_WORDS.get(name, f"{name} {{}}").format(shown)


def _describe(value: object, between: str = "+") -> str:
    if isinstance(value, Path):
        return value.name
    if isinstance(value, Collection) and not isinstance(value, str):
        return between.join(sorted(map(str, value))) if len(value) <= 4 else f"{len(value)} listed"
    return str(value)
