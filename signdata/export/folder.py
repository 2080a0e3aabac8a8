"""An output folder that appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signdata.atomic import temporary_in
from signdata.errors import SigndataError


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Yield a temporary folder, whose content becomes that of `out` if the block succeeds."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SigndataError(
            f"{out} exists and is not an empty folder. Exports never overwrite, since their files "
            "may have been edited: choose another folder, or remove this one."
        )
    out = out.resolve()
    # An existing folder may be a mount or the shell's own, so it is filled rather than replaced.
    existing = out.exists()
    temporary = temporary_in(out if existing else out.parent)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if existing:
            for entry in list(temporary.iterdir()):
                entry.rename(out / entry.name)
        else:
            temporary.rename(out)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
