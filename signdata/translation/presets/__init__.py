"""A configuration is made in layers: a preset's files, the user's file, then the options.

A preset is a folder: `base.toml`, then in `small` `signs.toml` if the system reads signs, then the
system's own file, then `pretrained.toml` if the decoder is pretrained. In any layer, what stands
directly under `[training]` applies to every stage.

A run records its preset's layer, and resumes by that, whatever has become of the files since.
`unrecorded.json` holds the files with which the runs that record none were begun.
"""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args

from pydantic import BaseModel, ValidationError

from signdata.errors import SigndataError, UsageError, some_of
from signdata.limits import MIB
from signdata.sources import check_nesting
from signdata.translation.config import DEFAULT_SYSTEM, JOINED, Config, System, Training
from signdata.validation import describe_fault

if TYPE_CHECKING:
    from signdata.translation.run import RunRecord

Layer = dict[str, Any]

PRESETS = ("small", "paper")
_DEPENDANTS = {
    "width": ("narrow_below", 0),
    "learning_rate": ("decoder_learning_rate", None),
    "epochs": ("least_steps", 0),
}


def configure(
    settings: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    system: str | None = None,
    input: str | None = None,
    preset: str | None = None,
) -> Config:
    """The settings that `train` would begin a run with, before it has seen the data.

    Args:
        settings: Changes to the preset, as a TOML or JSON file or as a mapping.
        system: Such as `sign2text`. The default is `sign2(sem+text)`.
        input: A feature stream, a track, `keypoints` or `glosses`.
        preset: `small`, the default, or `paper`.
    """
    return with_preset(Changes.read(settings), system, input, preset, begun=None)[0]


class Changes(NamedTuple):
    """The user's own layer, its name in messages, and the folder that its paths start from."""

    origin: str
    folder: Path
    layer: Layer

    @classmethod
    def read(cls, settings: str | os.PathLike[str] | Mapping[str, Any] | None) -> Self:
        if settings is None or isinstance(settings, Mapping):
            return cls("The configuration", Path(), _tidy(settings or {}))
        path = Path(settings)
        if not (layer := _tidy(_read(path))):
            raise UsageError(f"{path} holds no setting. Add some, or leave --config out.")
        return cls(str(path), path.parent, layer)


def with_preset(
    changes: Changes,
    system: str | None,
    input: str | None,
    preset: str | None,
    begun: RunRecord | None,
) -> tuple[Config, Layer]:
    """The configuration, and the layer that its preset gave."""
    origin, folder, own = changes
    reads = input or _setting(own, "input", "name")
    by_input = "gloss2text" if reads == "glosses" else DEFAULT_SYSTEM
    system = _one_of(system or own.get("system") or by_input, get_args(System), "system")
    preset = _one_of(preset or own.get("preset") or PRESETS[0], PRESETS, "preset")

    decoder = _setting(own, "model", "decoder")
    files = _preset_files(preset, system, bool(decoder) and str(decoder).lower() != "sltr")
    below = _preset_layer(files, begun)
    options: Layer = {"system": system, "preset": preset}
    if input:
        options["input"] = {"name": input}

    try:
        return _anchored(Config.model_validate(_stacked(below, [own, options])), folder), below
    except ValidationError as error:
        faults = dict.fromkeys(_describe(fault, own) for fault in error.errors())
        raise UsageError(f"{origin} cannot be used: {'; '.join(faults)}.") from None
    except (OSError, RuntimeError) as error:  # the latter from an unknown ~user
        raise UsageError(f"{origin} has a path that cannot be used: {error}") from None


def _preset_files(preset: str, system: str, pretrained: bool) -> list[str]:
    signs = preset == "small" and system.startswith("sign2")
    own = "joined" if system in JOINED else system
    names = ["base", *["signs"] * signs, own, *["pretrained"] * pretrained]
    return [f"{preset}/{name}" for name in names]


def _preset_layer(files: list[str], begun: RunRecord | None) -> Layer:
    here, then = Path(__file__).parent, begun.config if begun else None
    if not (begun and then) or files != _preset_files(
        then.preset, then.system, then.model.pretrained
    ):
        return _stacked({}, [_read(here / f"{name}.toml") for name in files])
    if begun.preset is not None:
        return begun.preset
    unrecorded = _read(here / "unrecorded.json")
    return _stacked({}, [unrecorded[name] for name in files if name in unrecorded])


def _stacked(below: Layer, layers: list[Layer]) -> Layer:
    for layer in layers:
        below = _merge(below, _with_dependants(_to_every_stage(layer)))
    return below


def _setting(layer: Layer, section: str, name: str) -> object:
    """From a layer that is not yet validated."""
    return layer[section].get(name) if isinstance(layer.get(section), dict) else None


def _read(path: Path) -> Layer:
    try:
        if path.stat().st_size > MIB:
            raise ValueError("it is over 1 MiB")
        text = path.read_bytes().decode("utf-8-sig")
        is_json = text.lstrip().startswith("{") or path.suffix.lower() == ".json"
        layer = json.loads(text, object_pairs_hook=_unique) if is_json else tomllib.loads(text)
    except OSError as error:
        raise SigndataError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a UTF-8 TOML or JSON configuration: {error}.") from error
    if not isinstance(layer, dict):
        raise UsageError(f"{path} must hold an object of settings, not a {type(layer).__name__}.")
    check_nesting(layer, str(path))
    return layer


def _unique(pairs: list[tuple[str, Any]]) -> Layer:
    layer: Layer = {}
    for key, value in pairs:
        if key in layer:
            raise UsageError(f"The setting {key} is given twice. Keep one.")
        layer[key] = value
    return layer


def _tidy(layer: Mapping[str, Any]) -> Layer:
    return _unique(
        [
            (str(key).strip().lower(), _tidy(value) if isinstance(value, Mapping) else value)
            for key, value in layer.items()
        ]
    )


def _one_of(value: object, choices: tuple[str, ...], what: str) -> str:
    if (name := str(value).strip().lower()) not in choices:
        raise UsageError(f"There is no {what} {value!r}. Choose from: {', '.join(choices)}.")
    return name


def _to_every_stage(layer: Layer) -> Layer:
    training = layer.get("training")
    if not isinstance(training, dict):
        return layer
    common = {key: value for key, value in training.items() if key not in Training.model_fields}
    own = {key: value for key, value in training.items() if key in Training.model_fields}
    return {**layer, "training": _merge(dict.fromkeys(Training.model_fields, common), own)}


def _with_dependants(layer: Layer) -> Layer:
    """What a layer sets holds as it stands: it turns off what would adjust that in those below."""

    def completed(section: object) -> object:
        if not isinstance(section, dict):
            return section
        unset = {other: off for name, (other, off) in _DEPENDANTS.items() if name in section}
        return unset | {name: completed(value) for name, value in section.items()}

    return layer | {name: completed(layer[name]) for name in ("model", "training") if name in layer}


def _merge(below: Layer, above: Layer) -> Layer:
    merged = dict(below)
    for key, value in above.items():
        nested = isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = _merge(below[key], value) if nested else value
    return merged


def _anchored(config: Config, folder: Path) -> Config:
    """Paths in a file are relative to that file."""

    def anchor(path: Path | None) -> Path | None:
        return path and (folder / path.expanduser()).resolve()

    def model(name: str) -> str:
        """A folder beside the file, or else a name on the Hub."""
        local = folder / Path(name).expanduser()
        return str(local.absolute()) if local.is_dir() else name

    encoder, decoder = config.sem.encoder, config.model.decoder
    decoder = model(decoder) if config.model.pretrained else decoder
    sem = {
        "cache": anchor(config.sem.cache),
        "teacher": model(config.sem.teacher),
        "encoder": encoder if encoder in ("teacher", "scratch") else model(encoder),
    }
    texts = {language: anchor(path) for language, path in config.text.pretrain.items()}
    return config.model_copy(
        update={
            "start_from": anchor(config.start_from),
            "sem": config.sem.model_copy(update=sem),
            "model": config.model.model_copy(update={"decoder": decoder}),
            "text": config.text.model_copy(update={"pretrain": texts}),
        }
    )


def _describe(fault: Mapping[str, Any], own: Layer) -> str:
    place = [str(part) for part in fault["loc"]]
    known = _settings_under(place[:-1])
    if place[:1] == ["training"] and len(place) > 2 and place[2] in own.get("training", ()):
        del place[1]  # it was written once, for every stage
    name = ".".join(place)
    if fault["type"] == "extra_forbidden":
        near = get_close_matches(place[-1], known, n=1)
        hint = f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}"
        if sections := _sections_with(name):
            hint = f"it belongs under {' or '.join(f'[{each}]' for each in sections)}"
        return f"{name} is not a setting ({hint})"
    if fault["type"] == "model_type":
        cure = f"write [{name}], and under it {some_of(_settings_under(place))}"
        return f"{name} is {fault['input']!r:.60}, but it is a section: {cure}"
    return describe_fault({**fault, "loc": place})


def _sections_with(setting: str) -> list[str]:
    places = {name: [name] for name in Config.model_fields}
    places["training"].append("translation")  # any stage will do
    return [name for name, place in places.items() if setting in _settings_under(place)]


def _settings_under(place: list[str]) -> list[str]:
    model: type[BaseModel] = Config
    for name in place:
        annotation = model.model_fields[name].annotation if name in model.model_fields else None
        for kind in (annotation, *get_args(annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                model = kind
    return list(model.model_fields)
