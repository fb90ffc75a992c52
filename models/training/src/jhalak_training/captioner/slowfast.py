"""SlowFast: the twin of src/vision/slowfast.rs."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..convolution import Conv, max_pool, stage

TIME_STEPS = 2


@dataclass(frozen=True)
class SlowFastConfig:
    frames: int
    side_px: int
    framing: str
    alpha: int
    slow_width: int
    fast_width: int
    blocks: list[int]
    bottleneck: bool
    slow_temporal_kernels: list[int]


class SlowFast(nn.Module):
    def __init__(self, config: SlowFastConfig) -> None:
        super().__init__()
        self.config = config
        slow, fast = config.slow_width, config.fast_width
        self.slow_stem, self.fast_stem = Conv(3, slow, (1, 7, 7), (1, 2, 2)), Conv(3, fast, (5, 7, 7), (1, 2, 2))
        self.slow, self.fast, self.lateral = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for index, (blocks, taps) in enumerate(zip(config.blocks, config.slow_temporal_kernels, strict=True)):
            stride, growth = 2 if index else 1, 4 if config.bottleneck else 1
            slow_width, fast_width = config.slow_width << index, config.fast_width << index
            self.lateral.append(Conv(fast, 2 * fast, (7, 1, 1), (config.alpha, 1, 1)))
            self.slow.append(stage(slow + 2 * fast, slow_width, blocks, stride, taps, config.bottleneck))
            self.fast.append(stage(fast, fast_width, blocks, stride, 3, config.bottleneck))
            slow, fast = growth * slow_width, growth * fast_width
        self.fast_channels, self.channels = fast, slow + fast

    def forward(self, clips: Tensor) -> Tensor:
        """Normalized [clip, frame, row, column, 3] pixels to [clip, token, channel]."""
        slow = max_pool(self.slow_stem(clips[:, :: self.config.alpha]))
        fast = max_pool(self.fast_stem(clips))
        for lateral, slow_stage, fast_stage in zip(self.lateral, self.slow, self.fast, strict=True):
            slow, fast = slow_stage(torch.cat([slow, lateral(fast)], -1)), fast_stage(fast)
        return torch.cat([pool(slow), pool(fast)], -1)

    def fast_alone(self, clips: Tensor) -> Tensor:
        return pool(nn.Sequential(*self.fast)(max_pool(self.fast_stem(clips))))

    def share_joined_scales(self) -> None:
        """The engine joins 8-bit maps without rescaling, so a lateral takes the scale of the Slow map beside it.

        The lateral's weights are rescaled to fill that range, and its readers' weights undo it.
        """
        state, last = self.state_dict(), "conv3" if self.config.bottleneck else "conv2"
        ends = ["slow_stem", *(f"slow.{index}.{blocks - 1}.{last}" for index, blocks in enumerate(self.config.blocks))]
        for index, end in enumerate(ends[:-1]):
            gain = state[f"{end}.output_scale"] / state[f"lateral.{index}.output_scale"]
            for part in ("weight", "bias", "output_scale"):
                state[f"lateral.{index}.{part}"] *= gain
            state[f"lateral.{index}.output_scale"].copy_(state[f"{end}.output_scale"])
            for reader in ("conv1", "downsample"):
                state[f"slow.{index}.0.{reader}.weight"][..., -len(state[f"lateral.{index}.bias"]) :] /= gain


def pool(x: Tensor) -> Tensor:
    """Averages to two time steps, and over 2x2 windows with stride 1."""
    return (
        F.avg_pool3d(x.movedim(-1, 1), (x.shape[1] // TIME_STEPS, 2, 2), (x.shape[1] // TIME_STEPS, 1, 1)).flatten(2).mT
    )


def inflate(model: SlowFast, resnet: dict[str, Tensor]) -> None:
    """Starts the Slow pathway as `resnet` on each frame: other time steps and the laterals begin at weight zero."""
    for name, tensor in model.state_dict().items():
        if not name.startswith("slow") or name.endswith("output_scale"):
            continue
        if name.startswith("slow_stem"):
            source = name.replace("slow_stem", "conv1")
        else:
            _, index, rest = name.split(".", 2)
            source = f"layer{int(index) + 1}.{rest}"
        tensor.zero_()
        if tensor.dim() > 1:
            # The first stage needs a projection only because the lateral widens its input.
            weight = resnet[source] if source in resnet else torch.eye(len(tensor))[:, None, None, None]
            tensor[:, tensor.shape[1] // 2, ..., : weight.shape[-1]] = weight[:, 0]
        elif source in resnet:
            tensor.copy_(resnet[source])
