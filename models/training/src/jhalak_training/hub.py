"""Pinned pretrained weights."""

import hashlib
import tomllib
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from .folders import MODELS


def pin(role: str) -> dict[str, Any]:
    return tomllib.loads((MODELS / "pins.toml").read_text(encoding="utf-8"))[role]


def download(role: str, file: str) -> Path:
    return Path(hf_hub_download(pin(role)["repo"], file, revision=pin(role)["revision"]))


def weights(role: str) -> dict[str, Tensor]:
    (pinned,) = pin(role)["files"]
    path = download(role, pinned["name"])
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != pinned["sha256"]:
            raise ValueError(f"{path} does not match its pin; delete it and run again")
    return load_file(path)
