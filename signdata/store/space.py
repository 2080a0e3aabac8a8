import shutil
from pathlib import Path

from signdata.errors import SigndataError


def check_free_space(folder: Path, needed: int, cure: str = "") -> None:
    """Refuse at once a job that would fill the disk hours later."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if (free := shutil.disk_usage(nearest).free) < needed:
        raise SigndataError(
            f"{folder} needs about {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB "
            f"free. Free some space, or write to another disk. {cure}".strip()
        )
