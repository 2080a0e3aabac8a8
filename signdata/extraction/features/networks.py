"""The cache of models, which lets a run start with no download, no export and no torch."""

import hashlib
import json
import logging
import os
from functools import cache
from pathlib import Path

import filelock
from pydantic import ValidationError

from signdata import atomic
from signdata.errors import SigndataError
from signdata.extraction.extractor import cache_folder
from signdata.extraction.features.settings import RANDOM_WEIGHTS, Network
from signdata.extras import require

logger = logging.getLogger(__name__)

_LAYOUT = 1  # Raise it when the cached files change their meaning.


def resolve(model: str, weights: str | Path | None, size: int | None) -> Network:
    """The network that these options mean, with its weights in the cache."""
    model = model.removeprefix("timm/")  # as the Hugging Face hub writes it
    request = _cached(model, _identify(weights), size).with_suffix(".json")
    try:
        network = Network.model_validate_json(request.read_bytes())
        if weights_file(network).exists():
            return network
    except (FileNotFoundError, ValidationError):
        pass
    _require_timm()
    from signdata.extraction.features import timm_models

    logger.info("Preparing %s. This happens once; it is kept in %s.", model, cache_folder())
    network, module = timm_models.create(model, weights, size)
    with atomic.replacing(weights_file(network)) as temporary:
        timm_models.save(module, temporary)
    atomic.write_text(request, network.model_dump_json())
    return network


def fetch(network: Network, weights: str | Path | None = None) -> Path:
    """The weights of a network that may have been resolved long ago, or on another machine."""
    if weights_file(network).exists() and weights is None:
        return weights_file(network)
    if weights is None and network.origin == "file":
        raise SigndataError(
            f"These features were made by {network.model} with weights from a file, which are not "
            f"in {cache_folder()}. Give that file as the weights."
        )
    if weights is None and network.origin == "random":
        weights = RANDOM_WEIGHTS
    found = resolve(network.model, weights, network.size)
    if found.weights != network.weights:
        raise SigndataError(
            f"These features were made by {network.model} with weights {network.weights[:12]}, "
            f"but those found here are {found.weights[:12]}. Give the original file as the weights."
        )
    return weights_file(network)


def exported(network: Network) -> Path | None:
    """The network as an ONNX file, or None if it is one of the few that cannot be exported."""
    path = _cached(network.model, network.weights, network.size).with_suffix(".onnx")
    refused = path.with_suffix(".unexportable")
    if not path.exists() and not refused.exists():
        weights = fetch(network)
        require("features", "onnx", "onnxscript")
        with filelock.FileLock(path.with_suffix(".lock")):
            if not path.exists() and not refused.exists():
                _export(network, weights, path, refused)
    if path.exists():
        return path
    _warn_once_of(refused, network.model)
    return None


def weights_file(network: Network) -> Path:
    return _cached(network.model, network.weights).with_suffix(".safetensors")


def _export(network: Network, weights: Path, path: Path, refused: Path) -> None:
    _require_timm()
    from signdata.extraction.features import timm_models

    try:
        with atomic.replacing(path) as temporary:
            timm_models.export(timm_models.load(network, weights), network.size, temporary)
    except timm_models.ExportError as error:
        atomic.write_text(refused, str(error))


@cache
def _warn_once_of(refused: Path, model: str) -> None:
    logger.warning(
        "%s could not be exported to ONNX, so PyTorch runs it, which is slower. %s says why; "
        "delete it to try again.",
        model,
        refused,
    )


def _identify(weights: str | Path | None) -> str | None:
    if weights is None or weights == RANDOM_WEIGHTS:
        return None if weights is None else RANDOM_WEIGHTS
    if not Path(weights).is_file():
        raise SigndataError(f"The weights {weights} are not a file.")
    with Path(weights).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cached(*identity: object) -> Path:
    digest = hashlib.sha256(json.dumps([_LAYOUT, *identity]).encode()).hexdigest()
    return cache_folder() / "models" / digest[:24]


def _require_timm() -> None:
    require("features", "torch", "timm")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
