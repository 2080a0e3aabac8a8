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
