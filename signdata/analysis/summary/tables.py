"""A summary as tables, which the terminal prints and the page draws."""

from typing import NamedTuple

from rich.filesize import decimal

from signdata.analysis.summary.counts import Group, Summary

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
    rows: list[tuple[Cell, ...]]
    """Each begins with a name and a count."""
    detail: bool = False
    """Shown on the page alone."""


def headline(summary: Summary) -> dict[str, str]:
    figures = {
        "Samples": f"{summary.samples:,}",
        "Length": summary.hours is not None and _length(summary.hours),
        "Signers": summary.signers and f"{len(summary.signers):,}",
        "Distinct texts": summary.texts and f"{summary.texts:,}",
        "Gloss types": summary.glosses.types and f"{summary.glosses.types:,}",
        "On disk": decimal(sum(summary.sizes.values())),
    }
    return {name: figure for name, figure in figures.items() if isinstance(figure, str)}


def remarks(summary: Summary) -> list[str]:
    lines = [] if summary.selection == "all" else [f"Selection: {summary.selection}."]
    if summary.hours is not None and summary.unknown_durations:
        unknown = summary.unknown_durations
        lines.append(f"Lengths leave out {unknown:,} samples whose duration is unknown.")
    if summary.samples < (published := summary.corpus.published_total):
        lines.append(f"The published corpus has {published:,} samples.")
    if summary.translations_are_lower_bounds and summary.translations:
        lines.append("Only a part of it was converted, so counts of translations are lower bounds.")
    return lines


def tables(summary: Summary) -> list[SummaryTable]:
    vocabularies = {"Words": summary.words, "Glosses": summary.glosses}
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
            [(name, *counts.values()) for name, counts in summary.flags.items()],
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
            ("Tier", "Annotations", "Samples", "Hours"),
            [
                (name, use.annotations, use.samples, use.hours)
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
        SummaryTable("Repairs", ("Kind", "Repairs"), list(summary.repairs.items())),
        SummaryTable(
            "On disk",
            ("Part", "MB"),
            [(name, size / 1e6) for name, size in summary.sizes.items()],
        ),
    ]
    return [table for table in every if table.rows]


def _group_table(title: str, noun: str, groups: dict[str, Group]) -> SummaryTable:
    width = 3 if any(group.hours is not None for group in groups.values()) else 2
    rows = [(name, group.samples, group.hours)[:width] for name, group in groups.items()]
    return SummaryTable(title, (noun, "Samples", "Hours")[:width], rows)


def _length(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.1f} min" if hours * 60 >= 1 else f"{hours * 3600:.1f} s"
