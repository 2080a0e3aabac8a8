"""signdata convert"""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signdata.corpora.registry import CORPORA, OPTIONS, Option
from signdata.errors import some_of
from signdata_cli.options import Command, expand, keyword_option, with_engine
from signdata_cli.output import print_table, say

if TYPE_CHECKING:
    from signdata.conversion.report import Changes, Conversion

app = typer.Typer()

CorpusName = StrEnum("CorpusName", list(CORPORA))  # type: ignore[misc]


class Video(StrEnum):
    AUTO = "auto"
    LINK = "link"
    COPY = "copy"
    COMPACT = "compact"
    NONE = "none"


def _with_reader_options(command: Command) -> Command:
    def panel(option: Option) -> str:
        return "For " + ", ".join(name for name in CORPORA if option in CORPORA[name].options)

    options = [
        keyword_option(
            *(option.name, option.flag, option.kind | None, None, option.meaning),
            metavar=option.metavar,
            rich_help_panel=panel(option),
        )
        for option in OPTIONS.values()
    ]
    return expand(command, "options", dict, options)


@app.command()
@with_engine
@_with_reader_options
def convert(
    corpus: Annotated[CorpusName, typer.Argument(help="What the sources are.")],
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE", help="Folders and archives, in any order.")
    ],
    engine: Any,
    options: Any,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new folder, or a data set to add to or update."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Bring the data set in line with changed sources.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="With --update, drop all that these sources lack.")
    ] = False,
    video: Annotated[
        Video,
        typer.Option(
            help="auto links video in folders and copies it out of archives; compact stores small "
            "H.264 and needs ffmpeg."
        ),
    ] = Video.AUTO,
    views: Annotated[
        list[str] | None,
        typer.Option("--views", "--view", help="Such as front,left, or all. Default: front."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop at the first rejected record.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything and estimate the size.")
    ] = False,
    space_check: Annotated[bool, typer.Option(help="Check that copied video will fit.")] = True,
    names_encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of file names that are not in Unicode, such as cp949."),
    ] = None,
) -> None:
    """Turn a download, as it arrived, into a data set. Run it again to resume or to add video."""
    from signdata import corpora

    summary = corpora.convert(
        str(corpus),
        sources,
        output,
        video=video.value,
        views=views,
        strict=strict,
        dry_run=dry_run,
        check_space=space_check,
        engine=engine,
        update=update,
        prune=prune,
        names_encoding=names_encoding,
        **options,
    )
    _print_counts(summary)
    _print_findings(summary)


def _print_counts(summary: Conversion) -> None:
    from signdata.schema import SPLITS

    published, stored = summary.corpus.published_counts, summary.splits
    statuses = ("kept", "repaired", "incomplete", "rejected")
    splits = [*stored, *(split for split in published if split not in (*stored, "total"))]
    order = sorted(splits, key=SPLITS.index)
    rows: list[list[object]] = [
        [split, *(summary.counts[split][s] for s in statuses), stored.get(split, 0)]
        for split in order
    ]
    rows.append(["total", *map(summary.total, statuses), summary.samples])
    columns = ["split", *statuses, "samples"]
    if published:
        columns.append("published")
        for row, count in zip(
            rows, [*map(published.get, order), summary.corpus.published_total], strict=True
        ):
            row.append(count)
    print_table(columns, rows, summary.corpus.title or summary.corpus.name)


def _print_findings(summary: Conversion) -> None:
    from rich.filesize import decimal

    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} ({count:,})" for name, count in counts.items())

    lines = [
        f"With video: {summary.total('video'):,}. With keypoints: {summary.total('keypoints'):,}."
    ]
    if summary.lacking:
        lines.append(f"Incomplete in: {listed(summary.lacking)}. For example:")
        lines += dict.fromkeys(f"  {line.describe()}" for line in summary.incomplete.values())
    if summary.repairs:
        lines.append(f"Repaired: {listed(summary.repairs)}.")
    if summary.remarked:
        lines.append(f"Kept with a remark: {summary.remarked:,}.")
    if summary.rejected:
        lines.append(f"Rejected: {listed(summary.rejected)}. The first:")
        lines += [f"  {record.describe()}" for record in summary.rejections]
    if summary.ignored_files:
        lines.append(f"Files left out: {summary.ignored_files:,}.")
        lines += [f"  {record.describe()}" for record in summary.ignored]
    lines += [line.describe() for line in summary.remarks]
    if summary.changes is not None:
        lines += _changes(summary.changes)
    size, path = decimal(summary.size), summary.path
    samples = f"{summary.samples:,} sample{'s' * (summary.samples != 1)}"
    endings = {
        "converted": f"Wrote {samples} ({size}) to {path}.",
        "updated": f"Updated {path} ({size} written).",
        "video added": f"Added video ({size if summary.size else 'linked'}) to {path}.",
        "unchanged": f"{path} is up to date: no sample has changed.",
        "dry run": f"Dry run: nothing was written. That would take about {size}.",
    }
    lines.append(endings[summary.outcome])
    if summary.outcome != "dry run":
        lines.append(f"Every record is accounted for in {path}/report.jsonl.")
    say("\n".join(lines))


def _changes(changes: Changes) -> list[str]:
    groups = {"Added": changes.added, "Removed": changes.removed}
    for what, ids in changes.changed.items():
        groups[what.capitalize() if what.startswith("video ") else f"Changed {what}"] = ids
    lines = [f"{what} ({len(ids):,}): {some_of(ids)}." for what, ids in groups.items() if ids]
    lines += ["The samples are in another order."] * changes.reordered
    lines += [
        f"{stream} is stale for {count:,} of the samples. The command that made it redoes those."
        for stream, count in changes.stale.items()
    ]
    return lines + changes.remarks
