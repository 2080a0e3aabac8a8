"""Options that several commands share."""

import inspect
import os
from collections.abc import Callable
from dataclasses import fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.selection import Selection

Command = Callable[..., None]

DataSet = Annotated[Path, typer.Argument(metavar="DIR", help="A converted data set.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Fps = Annotated[float | None, typer.Option(help="Frames a second; default: each video's own.")]
CropBox = Annotated[
    str | None, typer.Option(metavar="X,Y,W,H", help="Keep this box of the upright frame.")
]
View = Annotated[str, typer.Option(help="The camera.")]
TrackName = Annotated[
    str | None, typer.Option("--track", metavar="NAME", help="Take this track as the keypoints.")
]
NamesEncoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of file names that are not in Unicode, such as cp949."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 if anything is reported.")]


class _Dimensions(StrEnum):
    FLAT = "2d"
    SOLID = "3d"


_SELECTION_FLAGS: dict[str, tuple[str, Any]] = {
    "split": ("--split", list[str] | None),
    "one_to_one": ("--one-to-one", bool),
    "one_per_text": ("--one-per-text", bool),
    "synthetic": ("--synthetic/--no-synthetic", bool | None),
    "complete_dates": ("--complete-dates/--incomplete-dates", bool | None),
    "studio": ("--studio/--crowd", bool | None),
    "keypoints": ("--keypoints", _Dimensions | None),
    "has_video": ("--has-video/--no-video", bool | None),
    "aligned": ("--aligned/--misaligned", bool | None),
    "category": ("--category", list[str] | None),
    "signer": ("--signer", list[str] | None),
    "gloss": ("--gloss", list[str] | None),
    "min_duration": ("--min-duration", float | None),
    "max_duration": ("--max-duration", float | None),
    "ids": ("--ids", Path | None),
    "split_file": ("--split-file", Path | None),
}


def keyword_option(
    name: str, flag: str, kind: Any, default: object, meaning: str, **settings: Any
) -> inspect.Parameter:
    option = typer.Option(flag, help=meaning, show_default=False, **settings)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def expand(
    command: Command, name: str, build: Callable[..., object], options: list[inspect.Parameter]
) -> Command:
    """Show `options` in place of the parameter `name`, which `build` then makes from them."""

    @wraps(command)
    def expanded(**arguments: Any) -> None:
        given = {option.name: arguments.pop(option.name) for option in options}
        command(**arguments, **{name: build(**given)})

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [*(parameter for parameter in own if parameter.name != name), *options]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def at_home(path: str | Path) -> str:
    # Path.expanduser would raise on a file named `~draft`.
    return os.path.expanduser(path)  # noqa: PTH111


def expand_home_in_paths(app: typer.Typer) -> None:
    """Shells leave the `~` in `--output=~/x` alone, so every command of `app` expands it."""
    for info in app.registered_commands:
        info.callback = info.callback and _with_home_expanded(info.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            expand_home_in_paths(group.typer_instance)


def _with_home_expanded(command: Command) -> Command:
    def meant(value: object) -> object:
        if isinstance(value, list):
            return [meant(item) for item in value]
        return Path(at_home(value)) if isinstance(value, Path) else value

    @wraps(command)
    def expanded(**arguments: Any) -> None:
        command(**{name: meant(value) for name, value in arguments.items()})

    return expanded


def with_selection(command: Command) -> Command:
    """Turn a `selection` parameter into the selection options."""
    options = [
        keyword_option(
            criterion.name,
            *_SELECTION_FLAGS[criterion.name],
            criterion.default,
            criterion.metadata["meaning"],
            rich_help_panel="Selection",
        )
        for criterion in fields(Selection)
    ]
    return expand(command, "selection", Selection, options)


def with_engine(command: Command) -> Command:
    """Turn an `engine` parameter (annotate it as `Any`) into --workers and --scheduler."""

    def engine(workers: int | None, scheduler: str | None) -> object:
        from signdata.jobs import Engine

        return Engine(workers=workers, scheduler=scheduler)

    options = [
        keyword_option(
            "workers", "--workers", int | None, None, "Processes; default: all cores.", min=1
        ),
        keyword_option(
            "scheduler", "--scheduler", str | None, None, "Address of a Dask scheduler."
        ),
    ]
    return expand(command, "engine", engine, options)
