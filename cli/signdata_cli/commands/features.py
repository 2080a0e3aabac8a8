from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signdata.selection import Selection
from signdata_cli.options import (
    CropBox,
    DataSet,
    Fps,
    NamesEncoding,
    Strict,
    View,
    at_home,
    with_engine,
    with_selection,
)
from signdata_cli.output import say

if TYPE_CHECKING:
    from signdata.features import StreamSummary

app = typer.Typer()
features = typer.Typer(help="Give each video frame a feature vector.", no_args_is_help=True)
app.add_typer(features, name="features")


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class Precision(StrEnum):
    HALF = "float16"
    SINGLE = "float32"


@features.command()
@with_engine
@with_selection
def extract(
    dataset: DataSet,
    selection: Selection,
    engine: Any,
    model: Annotated[str, typer.Option(help="Any timm model.")] = "efficientnet_b0",
    weights: Annotated[
        str | None, typer.Option(metavar="FILE", help="A checkpoint, in place of timm's weights.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the model's name.")] = None,
    fps: Fps = None,
    crop: CropBox = None,
    view: View = "front",
    size: Annotated[
        int | None, typer.Option(help="Side of the resized frame; default: the model's.")
    ] = None,
    device: Annotated[Device, typer.Option(help="auto takes every GPU, if any.")] = Device.AUTO,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Frames at once on a GPU; default: what fits.")
    ] = None,
    compile: Annotated[
        bool, typer.Option("--compile", help="Compile the model: a slow start, then a faster GPU.")
    ] = False,
    strict: Strict = False,
) -> None:
    """Run an image model over every frame. A rerun adds what is missing."""
    from signdata.features import FeatureSettings, Runtime, extract_features
    from signdata.video import Crop

    box = Crop.parse(crop) if crop else None
    settings = FeatureSettings(model, weights and at_home(weights), fps, box, size, view)
    runtime = Runtime(device.value, batch_size, compile)
    show_summary(extract_features(dataset, settings, name, selection, engine, runtime), strict)


@features.command("import")
def import_(
    dataset: DataSet,
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...", help="Folders or archives of ID.npy, or Signjoey's pami0 files."
        ),
    ],
    name: Annotated[str, typer.Option(help="What to call them, such as i3d.")],
    fps: Annotated[
        float | None, typer.Option(help="Rows a second, if not one for each video frame.")
    ] = None,
    dtype: Annotated[
        Precision | None, typer.Option(help="Default: float16, unless the values need float32.")
    ] = None,
    names_encoding: NamesEncoding = None,
    strict: Strict = False,
) -> None:
    """Add features that were made elsewhere."""
    from signdata.features import import_features

    summary = import_features(
        dataset, sources, name, fps, dtype.value if dtype else None, names_encoding
    )
    show_summary(summary, strict)


def show_summary(summary: "StreamSummary", strict: bool) -> None:
    info = summary.info
    already = f"; {summary.kept:,} had them already" if summary.kept else ""
    added = f" ({info.width} x {info.dtype}): added {summary.frames:,} frames"
    if info.dtype == "uint8":
        added = f": added {summary.frames * info.width / 1e6:,.1f} MB of video"
    say(f"{info.name}{added} of {summary.added:,} samples{already}.")
    for kind, count in Counter(problem.kind for problem in summary.problems).items():
        first = next(problem for problem in summary.problems if problem.kind == kind)
        say(f"{count:,} {kind}, such as {first.id}: {first.detail}")
    if summary.problems:
        say(f"All are listed in {summary.report}")
        if strict:
            raise typer.Exit(1)
