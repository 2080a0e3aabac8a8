"""What only names and paths tell: the category, the split and the camera."""

import re
from functools import lru_cache

from signdata.schema import Split

VIEWS = {"F": "front", "L": "left", "R": "right", "U": "up", "D": "down"}

_ID = r"NIA_SL_G\d+_(?P<category>[^/]+?)\d{6}_\d+_[A-Z]+\d*"
ID = re.compile(_ID, re.IGNORECASE)
MEDIA_STEM = re.compile(rf"(?P<id>{_ID})(?:_(?P<view>[{''.join(VIEWS)}]))?", re.IGNORECASE)

# AI Hub's own names first: a user's folder above them may be called anything.
_SPLIT_FOLDERS: tuple[dict[Split, str], ...] = (
    {
        "train": r"\d+\.\s*training|.*(?:json|xml)\)?_(?:tl|trl)(?![a-z]).*",
        "validation": r"\d+\.\s*validation|.*(?:json|xml)\)?_vl(?![a-z]).*",
    },
    {"train": r"train(?:ing)?(?:\..*)?", "validation": r"val(?:id|idation)?(?:\..*)?"},
)


def category_of(sample_id: str) -> str | None:
    match = ID.fullmatch(sample_id)
    return match["category"].upper() if match else None


def split_of(path: str) -> Split:
    return _split_of_folder(path.rpartition("/")[0])


@lru_cache(maxsize=256)
def _split_of_folder(folder: str) -> Split:
    for patterns in _SPLIT_FOLDERS:
        for step in reversed(folder.lower().split("/")):
            for split, pattern in patterns.items():
                if re.fullmatch(pattern, step.strip()):
                    return split
    return "unassigned"
