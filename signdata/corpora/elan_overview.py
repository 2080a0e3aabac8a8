"""The list of tiers that `convert elan` prints when it is not told which hold the sentences."""

import shlex
from collections import Counter
from collections.abc import Sequence

from signdata.corpora.reader import OptionsNeededError, Outline
from signdata.errors import some_of

_MOST_LISTED = 80


def overview(outlines: Sequence[Outline]) -> OptionsNeededError:
    """What the files hold, and the options that probably fit."""
    counts: Counter[str] = Counter()
    examples: dict[str, list[str]] = {}
    people: dict[str, set[str]] = {}
    options: dict[tuple[str, str], None] = {}
    for outline in outlines:
        translated = set()
        for tier in outline.tiers:
            counts[tier.name] += tier.annotations
            people.setdefault(tier.name, set()).update(filter(None, [tier.participant]))
            labels = [
                " ".join(row[2].split())
                for row in outline.labels.get(tier.name, ())
                if row[2].strip()
            ]
            examples[tier.name] = examples.get(tier.name) or labels
            words = sum(len(label.split()) for label in labels) / max(len(labels), 1)
            if words >= 2.5 and tier.participant not in translated:
                translated.add(tier.participant)
                options["--sentences", tier.name] = None
            elif (
                0 < words < 1.5
                and not (tier.constraint or "").startswith("Symbolic")
                and 2 * sum(label[:3] == label[:3].upper() for label in labels) > len(labels)
            ):
                options["--glosses", tier.name] = None
    width = max(map(len, counts), default=0)
    lines = [
        f"  {name:{width}} {count:9,}  {some_of(sorted(people[name]), 2) if people[name] else '':8}"
        f"  {' | '.join(map(_abridged, examples[name][:2]))}".rstrip()
        for name, count in list(counts.items())[:_MOST_LISTED]
    ]
    lines += [f"  and {len(counts) - _MOST_LISTED:,} more"] * (len(counts) > _MOST_LISTED)
    chosen = sorted(options, key=lambda option: option[0], reverse=True)
    if all(flag != "--sentences" for flag, _ in chosen):
        chosen.insert(0, ("--sentences", "TIER"))
    heading = "Say which tiers hold the sentences. Each with its count, participant and examples:"
    return OptionsNeededError(
        "\n".join([heading, *lines]), shlex.join(w for o in chosen for w in o)
    )


def _abridged(label: str) -> str:
    return label if len(label) <= 40 else f"{label[:37]}..."
