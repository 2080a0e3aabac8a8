"""signdata convert"""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signdata.corpora import CORPORA
from signdata_cli.options import with_engine
from signdata_cli.output import print_table, say

if TYPE_CHECKING:
    from signdata.corpora.report import Summary

app = typer.Typer()

CorpusName = StrEnum("CorpusName", list(CORPORA))  # type: ignore[misc]


class Video(StrEnum):
    AUTO = "auto"
    LINK = "link"
    COPY = "copy"
    COMPACT = "compact"
    NONE = "none"


def _custom(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="For custom")


@app.command()
@with_engine
def convert(
    corpus: Annotated[CorpusName, typer.Argument(help="What the sources are.")],
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE", help="Folders and archives, in any order.")
    ],
    engine: Any,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new folder, or a data set to add video to."),
    ] = None,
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
    language: Annotated[str | None, _custom("ISO 639 code of the texts, such as de.")] = None,
    sign_language: Annotated[str | None, _custom("ISO 639-3 code, such as gsg.")] = None,
    title: Annotated[str | None, _custom("What to call the data set.")] = None,
    fps: Annotated[float | None, _custom("The rate of folders of frames.")] = None,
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
        language=language,
        sign_language=sign_language,
        title=title,
        fps=fps,
    )
    _print_counts(summary)
    _print_findings(summary)


def _print_counts(summary: Summary) -> None:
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


def _print_findings(summary: Summary) -> None:
    from rich.filesize import decimal

    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} ({count:,})" for name, count in counts.items())

    lines = [
        f"With video: {summary.total('video'):,}. With keypoints: {summary.total('keypoints'):,}."
    ]
    if summary.lacking:
        lines.append(f"Incomplete in: {listed(summary.lacking)}.")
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
    size, path = decimal(summary.size), summary.path
    samples = f"{summary.samples:,} sample{'s' * (summary.samples != 1)}"
    endings = {
        "converted": f"Wrote {samples} ({size}) to {path}.",
        "video added": f"Added video ({size if summary.size else 'linked'}) to {path}.",
        "unchanged": f"{path} is up to date: nothing was written.",
        "dry run": f"Dry run: nothing was written. The data set would take about {size}.",
    }
    lines.append(endings[summary.outcome])
    if summary.outcome != "dry run":
        lines.append(f"Every record is accounted for in {path}/report.jsonl.")
    say("\n".join(lines))
