"""Warnings about a plan, while there is still time: what gives a condition away or wastes work."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations

from signdata.display.playback import video_payload
from signdata.errors import some_of
from signdata.study.design import Trial, too_little
from signdata.study.stimuli import TALLEST, Stimulus, by_item

log = logging.getLogger(__name__)


def _shape(stimulus: Stimulus) -> tuple[float, int]:
    video = video_payload(stimulus.clip)
    return round(video["aspect"], 1), min(video["box"][3], TALLEST)


_Traits = Mapping[str, Callable[[Stimulus], Hashable]]
_OF_VIDEOS: _Traits = {
    "size or shape of the picture": _shape,
    "frame rate": lambda each: round(each.clip.recording.info.fps or 0),
}
_OF_TEXTS: _Traits = {
    "letter case of the text": lambda each: (each.text or "").islower(),
    "space before punctuation": lambda each: bool(re.search(r" [.,]", each.text or "")),
}


def warn_of_clues(stimuli: Sequence[Stimulus], with_text: bool) -> None:
    """Of each trait in which two conditions never agree."""
    for name, trait in {**_OF_VIDEOS, **(_OF_TEXTS if with_text else {})}.items():
        found = defaultdict(set)
        for each in stimuli:
            found[each.condition].add(trait(each))
        pairs = combinations(sorted(found), 2)
        if apart := [f"{a} from {b}" for a, b in pairs if found[a].isdisjoint(found[b])]:
            log.warning("The %s tells %s.", name, some_of(apart, 3))


def warn_of_repeats(stimuli: Sequence[Stimulus], into_text: bool) -> None:
    items, shown = defaultdict(set), defaultdict(set)
    for each in stimuli:
        items[each.clip.fingerprint].add(each.item)
        shown[each.condition].add((each.item, each.clip.fingerprint, each.text))
    if shared := {" and ".join(sorted(names)) for names in items.values() if len(names) > 1}:
        log.warning(
            "Items share a video, so raters may see it twice: %s.", some_of(sorted(shared), 3)
        )
    for one, other in combinations(sorted(shown), 2):
        same = sorted(item for item, *_ in shown[one] & shown[other])
        # Two systems often write the same sentence, but hardly all the same ones.
        if same and (not into_text or shown[one] == shown[other]):
            log.warning("%s and %s show the same in %s.", one, other, some_of(same, 3))
    if len(shown) > 1 and len(by_item(stimuli)) == len(stimuli):
        log.warning(
            "No item has two conditions. If several videos translate one sentence, give them one "
            "item, or each rater will meet that sentence several times."
        )


def warn_of_too_little(hands: Mapping[str, Sequence[Trial]]) -> None:
    rated = defaultdict(list)
    for rater, hand in hands.items():
        for trial in hand:
            rated[trial.condition].append((rater, trial.item))
    lacks = (too_little(name, *zip(*own, strict=True)) for name, own in sorted(rated.items()))
    if len(rated) > 1 and (lack := next(filter(None, lacks), None)):
        log.warning("This plan is too small to give a p. %s", lack)
