"""jhalak's model format; docs/models.md describes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

FORMAT_VERSION = 1


def save(path: Path, architecture: str, config: dict[str, Any], state: dict[str, Tensor]) -> None:
    """Writes every `weight` of two or more axes as int8 with a scale for each output channel."""
    tensors = {}
    for name, tensor in state.items():
        if is_quantized(name, tensor):
            tensors[name], tensors[f"{name}_scale"] = quantize(tensor)
        else:
            tensors[name] = tensor.detach().clone().contiguous()
    header = {"format": FORMAT_VERSION, "architecture": architecture, "config": config}
    tensors["header"] = document(json.dumps(header, ensure_ascii=False))
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].numpy().tobytes())
    save_file(tensors, path, metadata={"sha256": digest.hexdigest()})


def load(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The config and the dequantized state, as `save` took them."""
    tensors = load_file(path)
    config = json.loads(tensors.pop("header").numpy().tobytes())["config"]
    for name in [name for name, tensor in tensors.items() if tensor.dtype == torch.int8]:
        weight = tensors[name].flatten(1) * tensors.pop(f"{name}_scale")[:, None]
        tensors[name] = weight.view(tensors[name].shape)
    return config, tensors


def document(text: str) -> Tensor:
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def round_to_int8(model: torch.nn.Module) -> None:
    """Gives a model the weights that it would have after `save` and `load`."""
    for name, tensor in model.state_dict().items():
        if is_quantized(name, tensor):
            levels, scales = quantize(tensor)
            tensor.copy_((levels.flatten(1) * scales[:, None]).view(tensor.shape))


def is_quantized(name: str, tensor: Tensor) -> bool:
    return name.endswith(".weight") and tensor.dim() > 1


def quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    rows = weight.detach().flatten(1)
    scales = rows.abs().amax(1).clamp(min=1e-12) / 127
    return (rows / scales[:, None]).round().to(torch.int8).reshape(weight.shape).contiguous(), scales
