"""From the file's eleven lists to the paper's ten tiers, and to one sequence of glosses."""

import re
from collections.abc import Mapping
from typing import Any

from signdata.corpora.niasl2021.models import NmsScript
from signdata.schema import Annotation, GlossKind, Repair

HANDS = ("dominant", "non_dominant")
SIGNALS = tuple(NmsScript.model_fields)
GLOSS_CLEANED = "gloss_cleaned"

_LISTS = {
    "sign_gestures_both": HANDS,
    "sign_gestures_strong": HANDS[:1],
    "sign_gestures_weak": HANDS[1:],
}
_KINDS: dict[str, GlossKind] = {
    "s": "type",
    "d": "dynamic_number",
    "f": "fingerspelling",
    "n": "number",
}
# The glosses passed through Excel, which writes a backspace as _x0008_.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]|_x00[01][0-9A-F]_")


def take_hand_tiers(script: dict[str, Any]) -> tuple[dict[str, list[Annotation]], list[Repair]]:
    """Empty `script` of its three lists. A two-handed sign goes onto both tiers."""
    signs = [(sign, hands) for key, hands in _LISTS.items() for sign in script.pop(key, None) or ()]
    signs.sort(key=lambda entry: entry[0]["start"])
    tiers: dict[str, list[Annotation]] = {hand: [] for hand in HANDS}
    repairs = []
    for sign, hands in signs:
        original = sign.pop("gloss_id")
        label = _CONTROL.sub("", original).strip()
        if label != original:
            where = ", ".join(f"{hand}[{len(tiers[hand])}]" for hand in hands)
            repairs.append(Repair(kind=GLOSS_CLEANED, where=where, original=original))
        express = sign.get("express") or ""
        if express in _KINDS:
            del sign["express"]
        annotation = Annotation(
            start=sign.pop("start"),
            end=sign.pop("end"),
            label=label,
            kind=_KINDS.get(express.strip().lower()),
            two_handed=len(hands) == 2,
            details=sign,
        )
        for hand in hands:
            tiers[hand].append(annotation)
    return tiers, repairs


def take_signal_tiers(script: dict[str, Any]) -> dict[str, list[Annotation]]:
    """Empty `script` of its eight lists."""
    return {
        tier: [
            Annotation(
                start=signal.pop("start"),
                end=signal.pop("end"),
                label=signal.pop("descriptor", None) or "",
                details=signal,
            )
            for signal in sorted(script.pop(tier, None) or (), key=lambda signal: signal["start"])
        ]
        for tier in SIGNALS
    }


def flat_glosses(tiers: Mapping[str, list[Annotation]]) -> list[str]:
    """In order of their starts. One start and one label are one sign, though a hand holds it."""
    dominant, other = (tiers[hand] for hand in HANDS)
    shared = {(sign.start, sign.label) for sign in dominant}
    signs = [*dominant, *(sign for sign in other if (sign.start, sign.label) not in shared)]
    return [sign.label for sign in sorted(signs, key=lambda sign: sign.start) if sign.label]
