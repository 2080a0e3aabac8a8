"""timm models as functions from RGB bytes to pooled features."""

import difflib
import hashlib
import logging
import warnings
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import timm
import torch
from torch import nn

from signdata.errors import SigndataError, UsageError, some_of
from signdata.extraction.features.settings import DEFAULT_MODEL, RANDOM_WEIGHTS, Network
from signdata.extraction.features.squeeze_excite import block_gates

# Named in full, so that a change of timm's default cannot change our features.
_DEFAULT_WEIGHTS = "efficientnet_b0.ra_in1k"


class ExportError(Exception):
    pass


class Embedder(nn.Module):
    """Takes uint8 (frames, height, width, 3), which is already channels-last, and normalises it."""

    scale: torch.Tensor
    shift: torch.Tensor

    def __init__(self, body: nn.Module, network: Network) -> None:
        super().__init__()
        self.body = body
        self.precision = torch.float32
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (network.mean, network.std))
        self.register_buffer("scale", 1 / (255 * std))
        self.register_buffer("shift", -mean / std)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        images = pixels.permute(0, 3, 1, 2).float() * self.scale + self.shift
        pooled: torch.Tensor = self.body(images.to(self.precision))
        return pooled.float()

    def set_precision(self, precision: torch.dtype) -> None:
        self.precision = precision
        self.body.to(precision)


def create(model: str, weights: str | Path | None, size: int | None) -> tuple[Network, nn.Module]:
    origin: Literal["pretrained", "file", "random"]
    origin = "pretrained" if weights is None else "random" if weights == RANDOM_WEIGHTS else "file"
    model = _DEFAULT_WEIGHTS if model == DEFAULT_MODEL else model
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        body = _build(model, size, pretrained=origin == "pretrained")
        if weights is not None and origin == "file":
            _load_checkpoint(body, model, Path(weights))
        config = body.pretrained_cfg
        digest = _digest(body)
        size = size or config["input_size"][1]
        try:
            if origin == "random":
                _calibrate(body, size)
            with torch.no_grad():
                _, width = body(torch.zeros(1, 3, size, size)).shape
        except (RuntimeError, AssertionError, ValueError) as error:
            raise UsageError(f"{model} cannot pool frames of {size}x{size}: {error}") from None
    if timm.is_model(model) and config.get("tag"):
        model = f"{config['architecture']}.{config['tag']}"
    network = Network(
        model=model,
        weights=digest,
        origin=origin,
        size=size,
        mean=config["mean"],
        std=config["std"],
        width=width,
    )
    return network, body


def save(body: nn.Module, path: Path) -> None:
    tensors = {name: tensor.contiguous().clone() for name, tensor in body.state_dict().items()}
    path.write_bytes(safetensors.torch.save(tensors))


def load(network: Network, weights: Path) -> Embedder:
    with torch.random.fork_rng(devices=[]):
        body = _build(network.model, network.size, pretrained=False)
    try:
        tensors = safetensors.torch.load_file(weights)
    except safetensors.SafetensorError:
        raise SigndataError(f"The cached {weights} is damaged. Delete it and run again.") from None
    body.load_state_dict(tensors)
    return Embedder(body, network).eval().requires_grad_(False)


def export(embedder: Embedder, size: int, path: Path) -> None:
    """For one frame at a time, which stays in a core's cache and is fastest on a CPU."""
    block_gates(embedder)
    frame = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                embedder, (frame,), input_names=["pixels"], dynamo=True, verbose=False
            )
        assert program is not None
        path.write_bytes(program.model_proto.SerializeToString())
    except OSError:
        raise
    except Exception as error:  # also a model past protobuf's 2 GB
        if _out_of_memory(error):  # no fault of the model's, and not to be remembered as one
            raise SigndataError(
                "Memory ran out while the model was exported to ONNX. Free some, and run again."
            ) from error
        raise ExportError(str(error)) from error
    finally:
        chatter.setLevel(level)


def _out_of_memory(error: BaseException | None) -> bool:
    """The exporter wraps what it catches, and torch's allocator raises a plain RuntimeError."""
    if error is None:
        return False
    own = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
    return own or _out_of_memory(error.__cause__)


def _build(model: str, size: int | None, pretrained: bool) -> Any:
    if ":" not in model and not timm.is_model(model):
        alike = difflib.get_close_matches(model, timm.list_models())
        raise UsageError(f"timm has no model {model!r}. Similar names: {some_of(alike)}.")
    try:
        config = timm.models.get_pretrained_cfg(model)
        sized = {"img_size": size} if size and config and config.fixed_input_size else {}
        return timm.create_model(model, pretrained=pretrained, num_classes=0, **sized).eval()
    except Exception as error:  # The hub's client and its transports share no base class.
        raise SigndataError(
            f"timm could not load {model}: {error}\nOn a machine without internet access, "
            "download its model.safetensors elsewhere and give it with --weights."
        ) from None


def _load_checkpoint(body: Any, model: str, path: Path) -> None:
    try:
        state = timm.models.load_state_dict(str(path), weights_only=True)
    except Exception as error:
        raise SigndataError(
            f"{path} is not a checkpoint of plain tensors, and code in a checkpoint is never run "
            f"({type(error).__name__}). Save the model's state_dict, best as .safetensors."
        ) from None
    own = body.state_dict()
    head = body.pretrained_cfg.get("classifier") or ()
    heads = tuple(f"{name}." for name in ((head,) if isinstance(head, str) else head))
    given = {name: value for name, value in state.items() if not name.startswith(heads)}
    unfit = [
        name
        for name in own | given
        if getattr(given.get(name), "shape", None) != getattr(own.get(name), "shape", None)
        and not name.endswith("num_batches_tracked")
    ]
    if unfit:
        raise SigndataError(
            f"{path} does not fit {model}: these tensors are missing, surplus or of another shape: "
            f"{some_of(unfit, 3)}. Name the checkpoint's architecture with --model."
        )
    body.load_state_dict(given, strict=False)


def _calibrate(body: nn.Module, size: int) -> None:
    """Untrained batch norms let the signal fade to nothing: give them statistics."""
    norms = [module for module in body.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    with torch.no_grad():
        body(nn.functional.interpolate(torch.randn(8, 3, 4, 4) * 1.5, size, mode="bilinear"))
    body.eval()


def _digest(body: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(body.state_dict().items()):
        if tensor.is_floating_point():
            digest.update(name.encode())
            digest.update(tensor.float().contiguous().numpy().tobytes())
    return digest.hexdigest()
