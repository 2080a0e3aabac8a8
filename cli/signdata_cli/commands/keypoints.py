from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.selection import Selection
from signdata_cli.commands.features import show_summary
from signdata_cli.options import (
    CropBox,
    DataSet,
    Fps,
    NamesEncoding,
    Strict,
    View,
    with_engine,
    with_selection,
)
from signdata_cli.output import say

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


@keypoints.command("import")
def import_(
    dataset: DataSet,
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...", help="Folders or archives of ID.pose, or of OpenPose's JSON."
        ),
    ],
    name: Annotated[str, typer.Option(help="What to call the track, such as openpose.")],
    view: View = "front",
    fps: Annotated[
        float | None, typer.Option(help="The rate of files that state none; default: the video's.")
    ] = None,
    names_encoding: NamesEncoding = None,
    strict: Strict = False,
) -> None:
    """Add keypoints that were made elsewhere."""
    from signdata.keypoints import import_keypoints

    summary = import_keypoints(
        dataset, sources, name, view=view, fps=fps, names_encoding=names_encoding
    )
    show_summary(summary, strict)


@keypoints.command()
@with_engine
@with_selection
def triangulate(
    dataset: DataSet,
    selection: Selection,
    engine: Any,
    views: Annotated[str, typer.Option(metavar="A,B", help="Two views that each have a 2D track.")],
    cameras: Annotated[
        Path | None,
        typer.Option(help="A JSON file of both cameras; default: the data set's, or calibrated."),
    ] = None,
    shoulder_width: Annotated[
        float, typer.Option(metavar="MM", help="Sets the scale of calibrated cameras.")
    ] = 350.0,
    tracks: Annotated[
        str | None, typer.Option(metavar="A,B", help="The 2D tracks, where a view has several.")
    ] = None,
    name: Annotated[str, typer.Option(help="What to call the track.")] = "triangulated",
    strict: Strict = False,
) -> None:
    """Make 3D keypoints from two cameras. A rerun adds what is missing."""
    from signdata.keypoints import triangulate_keypoints

    summary = triangulate_keypoints(
        dataset,
        _listed(views),
        cameras=cameras,
        shoulder_width=shoulder_width,
        tracks=_listed(tracks) if tracks else None,
        name=name,
        selection=selection,
        engine=engine,
    )
    say(f"The points are in {summary.info.provenance['unit']}.")
    show_summary(summary, strict)


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]
