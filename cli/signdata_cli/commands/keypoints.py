from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.selection import Selection
from signdata_cli.commands.features import show_summary
from signdata_cli.options import CropBox, DataSet, Fps, Strict, View, with_engine, with_selection

app = typer.Typer()
keypoints = typer.Typer(help="Give the samples a track of keypoints.", no_args_is_help=True)
app.add_typer(keypoints, name="keypoints")


@keypoints.command()
@with_engine
@with_selection
def extract(
    dataset: DataSet,
    selection: Selection,
    engine: Any,
    view: View = "front",
    crop: CropBox = None,
    fps: Fps = None,
    name: Annotated[
        str | None, typer.Option(help="Default: mediapipe, or mediapipe_VIEW for a further view.")
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="MediaPipe's wheel or models, in place of a download."),
    ] = None,
    strict: Strict = False,
) -> None:
    """Find the signer's body, face and hands in every frame. A rerun adds what is missing."""
    from signdata.keypoints import KeypointSettings, extract_keypoints
    from signdata.video import Crop

    settings = KeypointSettings(view, fps, Crop.parse(crop) if crop else None)
    show_summary(extract_keypoints(dataset, settings, name, selection, engine, weights), strict)
