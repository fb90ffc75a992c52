"""Convolutions as the engine runs them: batch norm folded in, and a calibrated scale on each ReLU's output."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATION_LEVELS = 127
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])
Triple = tuple[int, int, int]


class Conv(nn.Module):
    """A "same"-padded convolution over [clip, time, height, width, channel], with an optional residual and ReLU."""

    output_scale: Tensor

    def __init__(
        self, inputs: int, outputs: int, kernel: Triple, stride: Triple = (1, 1, 1), relu: bool = True
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.relu = kernel, stride, relu
        weight = torch.randn(outputs, *kernel, inputs)
        self.weight = nn.Parameter(weight * (2 / weight[0].numel()) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        if relu:
            self.register_buffer("output_scale", torch.ones(1))

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        taps, height, width = self.kernel
        # Stacking the temporal taps as channels is several times faster on a CPU than conv3d.
        if taps > 1:
            x = F.pad(x, (0, 0, 0, 0, 0, 0, taps // 2, taps // 2))
            x = torch.cat([x[:, tap : x.shape[1] - taps + tap + 1 : self.stride[0]] for tap in range(taps)], -1)
        else:
            x = x[:, :: self.stride[0]]
        weight = self.weight.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2)
        y = F.conv2d(x.flatten(0, 1).permute(0, 3, 1, 2), weight, self.bias, self.stride[1:], (height // 2, width // 2))
        y = y.permute(0, 2, 3, 1).unflatten(0, x.shape[:2])
        y = y if residual is None else y + residual
        return y.relu() if self.relu else y


class Block(nn.Module):
    """A residual block. The temporal kernel is on its first convolution."""

    def __init__(self, inputs: int, width: int, stride: int, taps: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        strided = (1, stride, stride)
        if bottleneck:
            self.conv1 = Conv(inputs, width, (taps, 1, 1))
            self.conv2 = Conv(width, width, (1, 3, 3), strided)
            self.conv3 = Conv(width, self.outputs, (1, 1, 1))
        else:
            self.conv1 = Conv(inputs, width, (taps, 3, 3), strided)
            self.conv2 = Conv(width, width, (1, 3, 3))
        self.bottleneck = bottleneck
        reshapes = stride > 1 or inputs != self.outputs
        self.downsample = Conv(inputs, self.outputs, (1, 1, 1), strided, relu=False) if reshapes else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        if self.bottleneck:
            return self.conv3(self.conv2(self.conv1(x)), self.downsample(x))
        return self.conv2(self.conv1(x), self.downsample(x))


def stage(inputs: int, width: int, blocks: int, stride: int, taps: int, bottleneck: bool) -> nn.Sequential:
    first = Block(inputs, width, stride, taps, bottleneck)
    return nn.Sequential(first, *(Block(first.outputs, width, 1, taps, bottleneck) for _ in range(blocks - 1)))


def max_pool(x: Tensor) -> Tensor:
    pooled = F.max_pool2d(x.flatten(0, 1).permute(0, 3, 1, 2), 3, 2, 1)
    return pooled.permute(0, 2, 3, 1).unflatten(0, x.shape[:2])


def normalize(rgb: Tensor) -> Tensor:
    return (rgb / 255 - IMAGENET_MEAN) / IMAGENET_STD


def fold_resnet(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Turns a timm ResNet's convolutions and batch norms into the state of `Conv` modules."""
    folded = {}
    for name in [name.removesuffix(".weight") for name, tensor in state.items() if tensor.dim() == 4]:
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        gain = state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + 1e-5).sqrt()
        target = name.removesuffix(".0")
        folded[f"{target}.weight"] = (state[f"{name}.weight"] * gain[:, None, None, None]).permute(0, 2, 3, 1)[:, None]
        folded[f"{target}.bias"] = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
    return folded


@torch.no_grad()
def calibrate(model: nn.Module, run: Callable[[Tensor], object], inputs: Iterable[Tensor]) -> None:
    """Sets each output scale from the mean of its per-input maxima, so that one outlier does not coarsen the rest."""
    maxima: dict[Conv, list[Tensor]] = {conv: [] for conv in model.modules() if isinstance(conv, Conv) and conv.relu}
    hooks = [conv.register_forward_hook(lambda conv, _, y: maxima[conv].append(y.max())) for conv in maxima]
    for x in inputs:
        run(x)
    for hook, (conv, seen) in zip(hooks, maxima.items(), strict=True):
        hook.remove()
        conv.output_scale.copy_(torch.stack(seen).mean().clamp(min=1e-3) / ACTIVATION_LEVELS)
