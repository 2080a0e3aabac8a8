"""Scores, with the signatures that say how they were made and on what."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any


def digest(values: Iterable[object]) -> str:
    """A short digest that does not depend on the order of the values."""
    lines = sorted(json.dumps(value) for value in values)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class DataSignature:
    """Which rows were scored. Plain files tell only the count and the references' digest."""

    corpus: str | None = None
    timing: str | None = None
    selection: str | None = None
    rows: int | None = None
    ids: str | None = None
    references: str | None = None

    def __str__(self) -> str:
        fields = asdict(self).items()
        return "|".join(f"{name}:{value}" for name, value in fields if value is not None)


@dataclass(frozen=True)
class Score:
    """`low` and `high` bound the 95% interval; sacreBLEU prints it as `mean` ± `half_width`."""

    score: float
    signature: str
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    half_width: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Scores(Mapping[str, Score]):
    """One system's scores by name: `bleu_1` to `bleu_3`, `bleu`, `chrf`, `rouge_l` and so on."""

    by_name: dict[str, Score]
    data: DataSignature

    def __getitem__(self, name: str) -> Score:
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)

    @property
    def main_names(self) -> list[str]:
        """One for each metric: BLEU-4 stands for the lower orders."""
        return [name for name in self if not name.startswith("bleu_")]

    def to_json(self) -> dict[str, Any]:
        scores = {name: asdict(score) for name, score in self.items()}
        return {**scores, "data": {**asdict(self.data), "signature": str(self.data)}}


def systems_to_json(systems: Mapping[str, Scores]) -> dict[str, Any]:
    """The first system's scores at the top, so one path serves one system or several."""
    listed = [{"system": name, **scores.to_json()} for name, scores in systems.items()]
    return {**listed[0], "systems": listed} if len(listed) > 1 else listed[0]
