"""EfficientNet's gates, restated so that ONNX Runtime runs them in its blocked layout.

As timm writes them, each makes it reorder the whole feature map twice.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

_BLOCK = 16  # channels, with AVX-512


class _BlockedGate(nn.Module):
    def __init__(self, gate: Any) -> None:
        super().__init__()
        self.original = gate
        spare = -gate.conv_reduce.out_channels % _BLOCK
        # The spare channels meet only zero weights, so the result is the same.
        for layer, name, padding in [
            (gate.conv_reduce, "weight", (0, 0, 0, 0, 0, 0, 0, spare)),
            (gate.conv_reduce, "bias", (0, spare)),
            (gate.conv_expand, "weight", (0, 0, 0, 0, 0, spare)),
        ]:
            padded = functional.pad(getattr(layer, name), padding)
            setattr(layer, name, nn.Parameter(padded, requires_grad=False))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        gate, (height, width) = self.original, maps.shape[2:]
        means = functional.avg_pool2d(maps, (height, width))
        scales = gate.gate(gate.conv_expand(gate.act1(gate.conv_reduce(means))))
        spread: torch.Tensor = functional.interpolate(scales, scale_factor=(height, width))
        return maps * spread


def block_gates(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child).__name__ == "SqueezeExcite" and hasattr(child, "conv_reduce"):
                setattr(parent, name, _BlockedGate(child).eval())
