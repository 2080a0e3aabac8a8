"""`export clips`, which joins its group in export.py."""

from typing import Any

import typer

import signdata
from signdata.selection import Selection
from signdata_cli.commands.features import CropBox, Fps, Strict, View
from signdata_cli.options import DataSet, Output, with_engine, with_selection
from signdata_cli.output import console, printable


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
    console.print(printable(f"Wrote {done.written:,} clips and samples.csv to {out}"))
    if done.failures:
        sample, why = next(iter(done.failures.items()))
        console.print(printable(f"{len(done.failures):,} left out, such as {sample}: {why}"))
        console.print(printable(f"All are listed in {out / 'report.jsonl'}"))
        if strict:
            raise typer.Exit(1)
