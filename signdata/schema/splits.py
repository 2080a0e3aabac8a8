from collections.abc import Iterable
from typing import Literal, get_args

Split = Literal["train", "validation", "test", "unassigned"]
SPLITS: tuple[Split, ...] = get_args(Split)

_SPELLINGS: dict[str, Split] = {
    **{split: split for split in SPLITS},
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
}


def split_named(name: str) -> Split | None:
    """The split that corpora call `name` (`dev`, `Val`, ...), if any."""
    return _SPELLINGS.get(name.strip().lower())


def only_split(names: Iterable[str]) -> Split | None:
    """The one split among these folders or words: None if none is named, unassigned if several."""
    splits = {split for name in names if (split := split_named(name))}
    return "unassigned" if len(splits) > 1 else next(iter(splits), None)
