"""The application, and how it ends."""

import errno
import sys
from typing import Annotated, NoReturn

import typer

from signdata import progress, startup
from signdata.errors import SigndataError, UsageError
from signdata_cli import output
from signdata_cli.commands import (
    audit,
    convert,
    demo,
    export,
    features,
    info,
    keypoints,
    score,
    shrink,
    split,
    store,
    study,
    translation,
    view,
)
from signdata_cli.options import expand_home_in_paths
from signdata_cli.progress import show_progress

# In the order of a project's life, which is the order of `--help`.
_FAMILIES = (
    demo,
    convert,
    info,
    view,
    audit,
    split,
    store,
    export,
    features,
    keypoints,
    shrink,
    translation,
    score,
    study,
)

app = typer.Typer(
    help="Convert sign-language corpora to Arrow, look at them, and train on them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _family in _FAMILIES:
    app.add_typer(_family.app)
expand_home_in_paths(app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"signdata {version('signdata')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    output.show_library_messages()
    progress.display.set(show_progress)


def _fail(message: str, status: int) -> NoReturn:
    output.print_error(message)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        startup.take_process()
    try:
        app(arguments, prog_name="signdata")
    except SigndataError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cure = "Free some space" if full else "Check the path and its permissions"
        _fail(f"{error}. {cure}, then run the command again.", 1)
