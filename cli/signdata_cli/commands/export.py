from pathlib import Path
from typing import Annotated, Any

import typer

import signdata
from signdata.selection import Selection
from signdata_cli.options import (
    CropBox,
    DataSet,
    Fps,
    Output,
    Strict,
    TrackName,
    View,
    with_engine,
    with_selection,
)
from signdata_cli.output import say

export = typer.Typer(
    help="Write a data set for another tool, or a model to share.", no_args_is_help=True
)
app = typer.Typer()
app.add_typer(export, name="export")


@export.command()
@with_selection
@with_engine
def clips(
    folder: DataSet,
    out: Output,
    selection: Selection,
    engine: Any,
    view: View = "front",
    fps: Fps = None,
    crop: CropBox = None,
    strict: Strict = False,
) -> None:
    """An MP4 for each sample, cut to the frame. Needs the ffmpeg program."""
    from signdata.export.clips import export_clips
    from signdata.video import Crop

    box = Crop.parse(crop) if crop else None
    done = export_clips(signdata.open(folder, selection), out, view, fps, box, engine)
    say(f"Wrote {done.written:,} clips and samples.csv to {out}")
    if done.failures:
        sample, why = next(iter(done.failures.items()))
        say(f"{len(done.failures):,} left out, such as {sample}: {why}")
        say(f"All are listed in {out / 'report.jsonl'}")
        if strict:
            raise typer.Exit(1)


@export.command()
@with_selection
@with_engine
def elan(
    folder: DataSet,
    out: Output,
    selection: Selection,
    engine: Any,
    unpack_video: Annotated[
        bool, typer.Option(help="Write frames and copied video as files that ELAN can play.")
    ] = True,
) -> None:
    """An ELAN file for each sample, with all its tiers and a link to its video."""
    from signdata.export.elan import export_elan

    count = export_elan(signdata.open(folder, selection), out, unpack_video, engine)
    say(f"Wrote {count:,} ELAN files and samples.csv to {out}")


@export.command()
@with_selection
@with_engine
def pose(
    folder: DataSet, out: Output, selection: Selection, engine: Any, track: TrackName = None
) -> None:
    """A .pose file for each sample's keypoints, for the pose-format library."""
    from signdata.export.pose import export_pose

    count = export_pose(signdata.open(folder, selection).with_track(track), out, engine)
    say(f"Wrote {count:,} .pose files and samples.csv to {out}")


@export.command()
@with_selection
@with_engine
def parquet(
    folder: DataSet,
    out: Output,
    selection: Selection,
    engine: Any,
    arrays: Annotated[bool, typer.Option(help="Include keypoints, tracks and features.")] = True,
) -> None:
    """Parquet files and a card, laid out for the Hugging Face Hub. Nothing is uploaded."""
    from signdata.export.parquet import export_parquet

    count = export_parquet(signdata.open(folder, selection), out, arrays, engine)
    say(f"Wrote {count:,} samples to {out}")


@export.command()
@with_selection
def tsv(
    folder: DataSet,
    out: Output,
    selection: Selection,
    annotations: Annotated[
        bool, typer.Option("--annotations", help="A row for each annotation, not each sample.")
    ] = False,
) -> None:
    """One table, for a spreadsheet, R or pandas."""
    from signdata.export.tsv import export_tsv

    count = export_tsv(signdata.open(folder, selection), out, annotations)
    say(f"Wrote {count:,} rows to {out}")


@export.command()
def model(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `train` wrote.")],
    out: Output,
) -> None:
    """What translation needs of a run, and a model card, with no sentence of the corpus."""
    from signdata.translation import export_model

    export_model(run, out)
    say(f"Wrote the model and its card to {out}")
