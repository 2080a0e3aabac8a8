"""A summary as tables, which the terminal prints and the page draws."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.filesize import decimal

from signdata.analysis.summary.counts import Group, Summary
from signdata.errors import counted

_KINDS = {
    "type": "Type",
    "dynamic_number": "Dynamic number",
    "fingerspelling": "Fingerspelling",
    "number": "Number",
    "productive": "Of the types, productive",
    "two_handed": "Of all signs, two-handed",
}

Cell = str | int | float | None


class SummaryTable(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[Cell, ...]]
    """Each begins with a name and a count."""
    detail: bool = False
    """Shown on the page alone."""


def headline(summary: Summary) -> dict[str, str]:
    figures = {
        "Samples": f"{summary.samples:,}",
        "Length": summary.samples and _known_length(summary),
        "Signers": summary.signers and f"{len(summary.signers):,}",
        "Distinct texts": summary.texts and f"{summary.texts:,}",
        "Gloss types": summary.glosses.types and f"{summary.glosses.types:,}",
        "On disk": decimal(sum(summary.sizes.values())),
    }
    return {name: figure for name, figure in figures.items() if isinstance(figure, str)}


def remarks(summary: Summary) -> list[str]:
    lines = [f"Selection: {words}."] if (words := summary.selection_in_words) else []
    if summary.hours is not None and summary.unknown_durations:
        lines.append(f"The duration of {counted(summary.unknown_durations, 'sample')} is unknown.")
    if summary.samples < (published := summary.corpus.published_total):
        lines.append(f"The published corpus has {published:,} samples.")
    if summary.translations_are_lower_bounds and summary.translations:
        lines.append("Only a part of it was converted, so counts of translations are lower bounds.")
    return lines


def tables(summary: Summary) -> list[SummaryTable]:
    vocabularies = {"Words": summary.words, "Glosses": summary.glosses}
    unit, size = ("MB", 1e6) if min(summary.sizes.values()) >= 1e5 else ("kB", 1e3)
    every = [
        _group_table("Splits", "Split", summary.splits),
        SummaryTable(
            "Beside the paper",
            ("Count", "Here", "Published"),
            [(each.label, each.here, each.published) for each in summary.published.values()],
        ),
        SummaryTable("Contents", ("With", "Samples"), list(summary.holding.items())),
        SummaryTable(
            "Flags",
            ("Flag", "Yes", "No", "Unknown"),
            [(name.replace("_", " "), *counts.values()) for name, counts in summary.flags.items()],
        ),
        SummaryTable(
            "Vocabulary",
            ("Of", "Tokens", "Types", "Seen once"),
            [
                (name, v.tokens, v.types, v.seen_once)
                for name, v in vocabularies.items()
                if v.tokens
            ],
        ),
        SummaryTable(
            "Gloss kinds",
            ("Kind", "Signs"),
            [(_KINDS[kind], count) for kind, count in summary.gloss_kinds.items()],
        ),
        SummaryTable(
            "Tiers",
            ("Tier", "Annotations", "Samples", "Length"),
            [
                (name, use.annotations, use.samples, _length(use.hours))
                for name, use in summary.tiers.items()
            ],
        ),
        _group_table("Signers", "Signer", summary.signers),
        _group_table("Categories", "Category", summary.categories),
        SummaryTable(
            "Commonest glosses", ("Gloss", "Tokens"), [*summary.glosses.commonest.items()], True
        ),
        SummaryTable(
            "Commonest words", ("Word", "Tokens"), [*summary.words.commonest.items()], True
        ),
        SummaryTable(
            "Repairs",
            ("Kind", "Repairs"),
            [(kind.replace("_", " "), count) for kind, count in summary.repairs.items()],
        ),
        SummaryTable(
            "On disk",
            ("Part", unit),
            [(name, stored / size) for name, stored in summary.sizes.items()],
        ),
    ]
    return [table for table in every if table.rows]


def _group_table(title: str, noun: str, groups: dict[str, Group]) -> SummaryTable:
    width = 3 if any(_known_length(group) != "unknown" for group in groups.values()) else 2
    rows = [(name, group.samples, _known_length(group))[:width] for name, group in groups.items()]
    return SummaryTable(title, (noun, "Samples", "Length")[:width], rows)


def _known_length(group: Group | Summary) -> str:
    """The length of a minority of the samples says nothing about them all."""
    if group.hours is None or 2 * group.unknown_durations > group.samples:
        return "unknown"
    return f"{'over ' * bool(group.unknown_durations)}{_length(group.hours)}"


def _length(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.1f} min" if hours * 60 >= 1 else f"{hours * 3600:.1f} s"
