"""What a path given for translation stands for."""

from pathlib import Path

from signdata.atomic import WORK
from signdata.errors import SigndataError
from signdata.store import layout


def is_dataset(path: Path) -> bool:
    """Unfinished ones too, which the store then refuses with the cure."""
    return (path / layout.MANIFEST).exists() or (path / WORK).exists()


def is_pose_file(path: Path) -> bool:
    return path.suffix.lower() == ".pose" and not path.is_dir()


def find_files(path: Path, poses: bool) -> dict[str, Path]:
    """Video files, folders of frames and, if wanted, `.pose` files, by their names under `path`."""
    from signdata.video import is_frame_name, is_video_name

    if not path.exists():
        raise SigndataError(f"{path} does not exist. Give a video, a folder or a data set.")
    if not path.is_dir():
        return {path.name: path}
    files = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
    videos = {file for file in files if is_video_name(file.name) or (poses and is_pose_file(file))}
    # Pictures beside a video are its thumbnails, not frames.
    frames = {file.parent for file in files if is_frame_name(file.name)}
    found = videos | frames - {video.parent for video in videos}
    if not found:
        wanted = "no video, frames or .pose file" if poses else "neither videos nor frames"
        raise SigndataError(f"{path} is not a data set, and holds {wanted}.")
    return {
        path.resolve().name if each == path else each.relative_to(path).as_posix(): each
        for each in sorted(found)
    }
