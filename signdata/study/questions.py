"""What raters are asked, and the answers that they can give."""

from collections.abc import Iterable
from dataclasses import dataclass

from signdata.errors import UsageError, some_of

POINTS = 7
QUALITY = ("naturalness", "comprehensibility")
ADEQUACY = ("added", "missing", "main_points")
SETS = {"quality": QUALITY, "adequacy": ADEQUACY}
ROW_COLUMNS = ("rater", "item", "condition")

WORDINGS = {
    "naturalness": "The signing in this video is natural.",
    "comprehensibility": "The signing in this video is understandable.",
    "added": "Compared with the {source}, the {translation} has added content.",
    "missing": "Compared with the {source}, the {translation} has missing content.",
    "main_points": "The main points of the {source} and the {translation} are…",
}
_YES_OR_NO = {0: "No", 1: "Yes"}
_LABELS = {
    "added": _YES_OR_NO,
    "missing": _YES_OR_NO,
    "main_points": {
        1: "The same",
        2: "Slightly different, but acceptable",
        3: "Different and unacceptable",
        4: "Very different and unacceptable",
    },
}


@dataclass(frozen=True)
class Question:
    """One of the paper's three on adequacy or, under any other name, a scale of agreement."""

    name: str
    points: int = POINTS

    @property
    def is_agreement(self) -> bool:
        """Then a higher answer is better. On adequacy, a higher one is worse."""
        return self.name not in ADEQUACY

    @property
    def labels(self) -> dict[int, str]:
        """By answer."""
        return _LABELS.get(self.name) or {n: str(n) for n in range(1, self.points + 1)}

    @property
    def agreeing(self) -> range:
        """The answers above the middle of a scale of agreement."""
        return range((self.points + 1) // 2 + 1, self.points + 1) if self.is_agreement else range(0)


def questions_named(names: Iterable[str], points: int = POINTS) -> list[Question]:
    """From the names of questions and of sets, each of which may be several parted by commas."""
    single = [name.strip() for each in names for name in each.split(",") if name.strip()]
    spelled = dict.fromkeys(each for name in single for each in SETS.get(name, (name,)))
    if not spelled or spelled.keys() & ROW_COLUMNS:
        raise UsageError(
            f"--questions takes quality, adequacy or names other than {some_of(ROW_COLUMNS)}."
        )
    return [Question(name, points) for name in spelled]
