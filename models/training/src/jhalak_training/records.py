"""Pictures and clips, read from the git repositories that the vision records name."""

import gzip
import io
import json
import subprocess
from typing import Any

from PIL import Image

from .folders import Folders

Record = dict[str, Any]


def load(folders: Folders, name: str) -> list[Record]:
    with gzip.open(folders.data / "vision/records" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) | {"set": name} for line in lines]


def key(record: Record) -> str:
    return f"{record['set']}/{record['id']}"


def blob(folders: Folders, record: Record) -> bytes:
    clone = folders.repos / record["repo"].replace("/", "+") / "repo"
    return subprocess.check_output(["git", "-C", clone, "show", f"{record['commit']}:{record['path']}"])


def picture(folders: Folders, record: Record) -> Image.Image:
    image = Image.open(io.BytesIO(blob(folders, record))).convert("RGB")
    # An MSR-VTT file holds two frames side by side.
    return image.crop((0, 0, image.width // 2, image.height)) if "pairs" in record else image
