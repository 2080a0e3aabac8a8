from typing import Annotated, Any

import typer

from signdata.selection import Selection
from signdata_cli.commands.features import show_summary
from signdata_cli.options import CropBox, DataSet, Strict, View, with_engine, with_selection

app = typer.Typer()


@app.command()
@with_engine
@with_selection
def shrink(
    dataset: DataSet,
    selection: Selection,
    engine: Any,
    size: Annotated[int, typer.Option(help="Pixels on the shorter side.")] = 256,
    view: View = "front",
    crop: CropBox = None,
    quality: Annotated[int, typer.Option(help="x264's CRF: lower is better and larger.")] = 20,
    name: Annotated[
        str | None, typer.Option(help="Default: small_video, or small_video_VIEW.")
    ] = None,
    strict: Strict = False,
) -> None:
    """Add a small copy of the video, which loads many times faster. The original stays."""
    from signdata.extraction import extract
    from signdata.extraction.small_video import SmallVideo
    from signdata.video import Crop

    copy = SmallVideo(size, view, Crop.parse(crop) if crop else None, quality)
    show_summary(extract(dataset, copy, name, selection, engine), strict)
