"""What only names and paths tell: the category, the split and the camera."""

import re
from functools import lru_cache

from signdata.schema import Split

VIEWS = {"F": "front", "L": "left", "R": "right", "U": "up", "D": "down"}

_ID = r"NIA_SL_G\d+_(?P<category>[^/]+?)\d{6}_\d+_[A-Z]+\d*"
ID = re.compile(_ID, re.IGNORECASE)
MEDIA_STEM = re.compile(rf"(?P<id>{_ID})(?:_(?P<view>[{''.join(VIEWS)}]))?", re.IGNORECASE)

_AI_HUB_FOLDERS: dict[Split, re.Pattern[str]] = {
    "train": re.compile(r"\d+\.\s*training|.*(?:json|xml)\)?_(?:tl|trl)(?![a-z]).*"),
    "validation": re.compile(r"\d+\.\s*validation|.*(?:json|xml)\)?_vl(?![a-z]).*"),
}
_USERS_FOLDERS: dict[Split, re.Pattern[str]] = {
    "train": re.compile(r"train(?:ing)?(?:\..*)?"),
    "validation": re.compile(r"(?:val|valid|validation|dev)(?:\..*)?"),
    # The corpus has no test part, but what a user has set aside is no training data.
    "unassigned": re.compile(r"test(?:ing)?(?:\..*)?"),
}


def category_of(sample_id: str) -> str | None:
    match = ID.fullmatch(sample_id)
    return match["category"].upper() if match else None


def split_of(path: str) -> Split:
    """AI Hub's own names come first, since a user's folder may be called anything."""
    folder = path.rpartition("/")[0]
    return ai_hub_split(folder) or _innermost(folder, _USERS_FOLDERS) or "unassigned"


@lru_cache(maxsize=256)
def ai_hub_split(folder: str) -> Split | None:
    return _innermost(folder, _AI_HUB_FOLDERS)


def _innermost(folder: str, names: dict[Split, re.Pattern[str]]) -> Split | None:
    steps = [step.strip() for step in reversed(folder.lower().split("/"))]
    return next((split for step in steps for split in names if names[split].fullmatch(step)), None)
