"""How each corpus's output is scored by custom: a clean-up of glosses, a map of channels.

They go by the corpus's name, so data sets that were converted before them get them too.
"""

import re
from collections.abc import Callable
from itertools import groupby

_NON_SIGN = re.compile(r"__[^_ ]*__")
_AFFIX = re.compile(r"\b(?:loc|cl)-|-PLUSPLUS\b")
_REGION = re.compile(r"\b([A-Z]+)RAUM\b")
_LETTER = re.compile(r"[A-Z]|SCH|NN")
_PHOENIX_ID = re.compile(r"\d\d[A-Z][a-z]+_20\d\d_[A-Z][a-z]+day_[a-z]+-\d+")


def _phoenix2014t(sentence: str) -> list[str]:
    """The rules of the release's evaluation script, which every published WER has applied."""
    bare = _REGION.sub(r"\1", _AFFIX.sub("", _NON_SIGN.sub("", sentence)))
    glosses: list[str] = []
    for gloss in bare.replace("WIE AUSSEHEN", "WIE-AUSSEHEN").split():
        spelt = glosses and (glosses[-1].rpartition("+")[2], gloss.partition("+")[0])
        if spelt and all(map(_LETTER.fullmatch, spelt)):
            glosses[-1] += f"+{gloss}"
        else:
            glosses.append(gloss)
    return [gloss for gloss, _ in groupby(glosses)]


GLOSS_CLEANUPS: dict[str, Callable[[str], list[str]]] = {
    "none": str.split,
    "phoenix2014t": _phoenix2014t,
}

CHANNEL_MAPS = {
    # A channel for each articulator. All of this corpus's signers are right-handed.
    "niasl2021": (
        "right=dominant",
        "left=non_dominant",
        "head=Hs,Hno",
        "eyebrows=EBf",
        "cheeks=Ci",
        "mouth=Mmo,Mo1,Tbt,Mctr",
    )
}


def corpus_of_id(sample_id: str) -> str | None:
    """For references in a file, such as PHOENIX's own `.stm`, which names no corpus."""
    return "phoenix2014t" if _PHOENIX_ID.fullmatch(sample_id.rpartition("/")[2]) else None
