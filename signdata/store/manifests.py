"""Reading and writing the JSON files that say a data set, or a stream, is whole."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from signdata.atomic import WORK, write_text
from signdata.errors import SigndataError, some_of
from signdata.schema import FORMAT_VERSION, Manifest, StreamKind, StreamManifest, VideoManifest
from signdata.store import layout
from signdata.validation import read_versioned

Model = TypeVar("Model", bound=BaseModel)


def damaged(path: Path, finding: object) -> SigndataError:
    return SigndataError(
        f"{path} is damaged: {finding}. `signdata verify` lists all that is affected; "
        "restore it from a copy, or make it again from the sources."
    )


def _read(path: Path, model: type[Model]) -> Model:
    return read_versioned(path, model, FORMAT_VERSION, damaged)


def write_manifest(path: Path, manifest: BaseModel) -> None:
    write_text(path, manifest.model_dump_json(indent=1) + "\n")


def read_manifest(root: Path, settled: bool = True) -> Manifest:
    """Only whatever completes an update may read one that is not `settled`."""
    being_updated = settled and (root / layout.STAGED).is_dir()
    if (root / layout.MANIFEST).is_file() and not being_updated:
        return _read(root / layout.MANIFEST, Manifest)
    if being_updated or (root / WORK).is_dir():
        raise SigndataError(
            f"{root} is unfinished. Run the command that was writing it again: "
            "it continues where it stopped."
        )
    if not root.is_dir():
        found = "is a file" if root.exists() else "does not exist"
    elif inner := sorted(str(path.parent) for path in root.glob(f"*/{layout.MANIFEST}")):
        raise SigndataError(f"{root} is not a data set. Did you mean {some_of(inner)}?")
    else:
        found = f"has no {layout.MANIFEST}"
    raise SigndataError(
        f"{root} {found}. Give the folder that `signdata convert` or `signdata filter` wrote."
    )


def read_stream_manifest(root: Path, kind: StreamKind, name: str) -> StreamManifest:
    if name not in (names := layout.stream_names(root, kind)):
        if (root / kind / name / WORK).is_dir():
            cure = "Their writing stopped midway: run that command again to finish it."
        else:
            cure = f"It has: {some_of(names)}."
            if kind == "features":
                cure += " Add some with `signdata features extract` or `signdata features import`."
        raise SigndataError(f"{root} has no {kind} named {name!r}. {cure}")
    return _read(root / kind / name / layout.STREAM_MANIFEST, StreamManifest)


def write_video_manifest(root: Path, video: VideoManifest) -> None:
    write_manifest(root / layout.VIDEO / layout.STREAM_MANIFEST, video)


def read_video_manifest(root: Path) -> VideoManifest | None:
    path = root / layout.VIDEO / layout.STREAM_MANIFEST
    return _read(path, VideoManifest) if path.is_file() else None
