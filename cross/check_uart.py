"""Checks what the emulated machine sent down its UART: captions, and pictures of vivid's colour bars."""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

# vivid's 75% bars, from the left.
BARS = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]
BAR_LEVEL, MOST_DIFFERENCE = 191, 24
PICTURES = 15


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


def labels(event: dict[str, Any]) -> set[str]:
    return {tag["label"] for tag in event["objects"]}


def check_captions(events: list[dict[str, Any]], on_x86: dict[str, Any]) -> None:
    for name in ("YUYV", "MJPG"):
        captions = [event for event in events if event["device"] == name and event["type"] == "caption"]
        require(captions, f"no caption of the {name} footage came down the UART")
        first = captions[0]
        require(labels(first) == labels(on_x86) != set(), f"{name}: {labels(first)}, but on x86 {labels(on_x86)}")
        require(re.search("[\u0900-\u097f]", first["hi"]), f"{name}: {first['hi']} is not Hindi")
        print(f"ok: {name} names {sorted(labels(first))}, as on x86: {first['en']} {first['hi']}")


def check_bars(name: str, jpeg: bytes) -> None:
    """Each bar's mean colour, in the top half and in the bottom. A wrong stride would shear them."""
    command = f"ffmpeg -v error -i - -vf format=rgb24,scale={len(BARS)}:2:flags=area -f rawvideo -".split()
    found = subprocess.run(command, input=jpeg, capture_output=True, check=True).stdout
    # vivid's grey is Rec. 709's luma.
    bars = [[0.2126 * r + 0.7152 * g + 0.0722 * b] * 3 if "GREY" in name else [r, g, b] for r, g, b in BARS]
    expected = [BAR_LEVEL * level for bar in bars * 2 for level in bar]
    difference = max(abs(a - b) for a, b in zip(found, expected, strict=True))
    require(difference <= MOST_DIFFERENCE, f"the colour bars in {name} are off by {difference:.0f}")


def main(uart: str, on_x86: str, parts: str) -> None:
    lines = Path(uart).read_text(encoding="utf-8").splitlines()
    events = [json.loads(line) for line in lines if line.startswith("{")]
    check_captions(events, json.loads(Path(on_x86).read_text(encoding="utf-8")))
    if "formats" in parts:
        pictures = [line.split()[1:] for line in lines if line.startswith("picture ")]
        require(len(pictures) == PICTURES, f"{len(pictures)} pictures came, not {PICTURES}")
        for name, encoded in pictures:
            check_bars(name, base64.b64decode(encoded))
        print(f"ok: the colour bars are right in all {PICTURES} pictures")


if __name__ == "__main__":
    main(*sys.argv[1:])
