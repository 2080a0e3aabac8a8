"""Named tensors in a safetensors file: written atomically, and read without running any code."""

from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.numpy
import torch
import xxhash
from torch import Tensor

from signdata import atomic
from signdata.errors import SigndataError


def write_tensors(path: Path, tensors: Mapping[str, Tensor], note: str = "") -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # One entry, since safetensors writes several in a random order.
    metadata = {"signdata": f"{_digest(stored, note)} {note}"}
    arrays = {name: tensor.numpy() for name, tensor in stored.items()}
    with atomic.replacing(path) as temporary:
        # Not `save_file`: its files are private to their owner, and a kill leaves one behind.
        temporary.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_tensors(path: Path, cure: str) -> tuple[dict[str, Tensor], str]:
    """The memory-mapped tensors and the note. `cure` says what to do about a damaged file."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            digest, _, note = (file.metadata() or {}).get("signdata", "").partition(" ")
    except (OSError, safetensors.SafetensorError) as error:
        raise SigndataError(f"{path} cannot be read: {error}. {cure}") from error
    if digest != _digest(tensors, note):
        raise SigndataError(f"{path} is damaged: its checksum does not match. {cure}")
    return tensors, note


def _digest(tensors: Mapping[str, Tensor], note: str) -> str:
    digest = xxhash.xxh3_64(note.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
