"""Two-second fixed-camera shots: real clips, and pictures whose subjects are set in motion."""

import math
import random
import subprocess
import tempfile
from dataclasses import dataclass, replace

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from .. import records
from ..detector.model import Detr
from ..folders import Folders
from .language import ANIMALS, VEHICLES, Label
from .pictures import Detection, Picture, detect, squeeze
from .slowfast import SlowFastConfig

CLIP_SECONDS = 2
MOTIONS = ("still", "fidgeting", "walking", "running", "jumping", "bending", "waving")
REAL_MOTIONS = {
    "walking": ("walk", "side"),
    "running": ("run",),
    "jumping": ("jump", "pjump", "jack", "skip"),
    "bending": ("bend",),
    "waving": ("wave1", "wave2"),
    "fidgeting": ("turn", "stand"),
}


@dataclass(frozen=True)
class Shot:
    split: str
    label: Label
    motion: str
    detections: list[Detection]  # three quarters of the way through
    earlier_boxes: list[Tensor | None]  # of the same objects, one second before


def can_travel(picture: Picture) -> bool:
    label = picture.label
    on_foot = label.subject in ("person", *ANIMALS) and label.action in ("standing", "walking", "running")
    return on_foot or label.subject in VEHICLES


def path(box: Tensor, motion: str, seconds: Tensor, rng: random.Random) -> Tensor:
    """The box at each time; it is where the picture has it at time zero."""
    height = float(box[3])
    sway = torch.sin(seconds * rng.uniform(2, 12)) * rng.uniform(0, 0.015) * height
    across, nearer = 0.0, 0.0
    if motion != "fidgeting":
        pace, heading = rng.uniform(0.4, 1) * (2.2 if motion == "running" else 1), rng.uniform(0, 2 * math.pi)
        across, nearer = 0.4 * pace * math.cos(heading) * height, 0.3 * pace * math.sin(heading)
    growth = (nearer * seconds).exp()
    x, y = box[0] + across * seconds + sway, box[1] + (growth - 1) * height * rng.uniform(0, 0.8) + sway / 2
    return torch.stack([x, y, box[2] * growth, box[3] * growth], -1)


def visible_part(box: Tensor) -> Tensor | None:
    low, high = (box[:2] - box[2:] / 2).clamp(0, 1), (box[:2] + box[2:] / 2).clamp(0, 1)
    return torch.cat([(low + high) / 2, high - low]) if (high - low).prod() > 0.3 * box[2:].prod() else None


def inside(points: Tensor, box: Tensor) -> Tensor:
    """A soft mask: 1 within the box, falling to 0 at its edge."""
    return ((1.08 - (points - box[:2]).abs() / (box[2:] / 2)) * 5).clamp(0, 1).prod(-1)


def animate(picture: Picture, motion: str, frames: int, rng: random.Random) -> tuple[Tensor, Shot]:
    label, detections = picture.label, picture.detections
    subject = "person" if label.subject == "hand" else label.subject
    movers = [i for i, found in enumerate(detections) if found.label == subject and motion != "still"]
    movers = sorted(movers, key=lambda i: -detections[i].area)[: label.count]
    earlier: list[Tensor | None] = [found.box for found in detections]
    if not movers:
        return picture.rgb.expand(frames, -1, -1, -1), Shot(picture.split, label, "still", detections, earlier)
    image, side = picture.rgb.permute(2, 0, 1)[None].float(), len(picture.rgb)
    points = (F.affine_grid(torch.eye(2, 3)[None], [1, 1, side, side], align_corners=False) + 1) / 2
    seconds = (torch.arange(frames) / frames - 0.75) * CLIP_SECONDS
    # What a mover uncovers is filled with the colours around it.
    kept = 1 - torch.stack([inside(points, detections[i].box) for i in movers]).amax(0)[:, None]
    fill = F.adaptive_avg_pool2d(image * (kept + 1e-3), 5) / F.adaptive_avg_pool2d(kept + 1e-3, 5)
    clip = image if motion == "fidgeting" else F.interpolate(fill, side, mode="bilinear").lerp(image, kept)
    for i in reversed(movers):
        box, boxes = detections[i].box, path(detections[i].box, motion, seconds, rng)[:, None, None]
        limbs = torch.tensor([rng.gauss(0, 1) for _ in range(2 * 8 * 8)]).view(1, 2, 8, 8)
        limbs = F.interpolate(limbs, side, mode="bilinear").permute(0, 2, 3, 1) * rng.uniform(0, 0.025) * box[3]
        swing = torch.sin(seconds * rng.uniform(2, 9))[:, None, None, None]
        source = box[:2] + (points - boxes[..., :2]) * box[2:] / boxes[..., 2:] + limbs * swing
        moved = F.grid_sample(image.expand(frames, -1, -1, -1), source * 2 - 1, "bilinear", "border", False)
        clip = clip.lerp(moved, inside(source, box)[:, None])
        earlier[i] = visible_part(boxes[frames // 4].flatten())
    if motion != "fidgeting":
        label = replace(label, action="moving" if label.subject in VEHICLES else motion)
    return clip.permute(0, 2, 3, 1).round().byte(), Shot(picture.split, label, motion, detections, earlier)


def motions_for(picture: Picture) -> list[str]:
    """The ways in which a picture may be animated without its label turning false."""
    label = picture.label
    if not can_travel(picture):
        return ["still", "fidgeting"] if label.subject in ("person", "hand", *ANIMALS) else ["still"]
    if label.action in ("walking", "running"):
        return ["still", label.action]
    return ["still", "walking"] if label.subject in VEHICLES else ["still", "fidgeting", "walking"]


def decode(folders: Folders, record: records.Record, rate_hz: float) -> list[Image.Image]:
    size = record["width"], record["height"]
    filters = f"fps={rate_hz}" + (",eq=gamma=2.8" if record["set"] == "arid" else "")
    with tempfile.NamedTemporaryFile() as file:
        file.write(records.blob(folders, record))
        file.flush()
        command = ["ffmpeg", "-v", "fatal", "-i", file.name, "-vf", filters, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
        raw = subprocess.check_output(command, stdin=subprocess.DEVNULL)
    step = size[0] * size[1] * 3
    return [Image.frombytes("RGB", size, raw[start : start + step]) for start in range(0, len(raw), step)]


def real_shots(folders: Folders, detector: Detr, config: SlowFastConfig) -> list[tuple[Tensor, Shot]]:
    shots = []
    for record in records.load(folders, "weizmann") + records.load(folders, "arid"):
        motion = next((name for name, labels in REAL_MOTIONS.items() if record["label"] in labels), None)
        if motion is None or record["split"] == "test":
            continue
        images = decode(folders, record, config.frames / CLIP_SECONDS)
        images = images[max(0, len(images) - config.frames) // 2 :][: config.frames]
        images = [images[i * len(images) // config.frames] for i in range(config.frames)]
        before, after = (detect(detector, images[config.frames * quarter // 4]) for quarter in (1, 3))
        earlier = [
            min((d.box for d in before if d.label == found.label), key=lambda b: b.dist(found.box), default=None)  # noqa: B023
            for found in after
        ]
        place = "outdoors" if record["set"] == "weizmann" else ""
        label = Label("person", 1, "standing" if motion == "fidgeting" else motion, "", place)
        clip = torch.stack([squeeze(image, config.side_px) for image in images])
        shots.append((clip, Shot(record["split"], label, motion, after, earlier)))
    return shots


def through_a_camera(clip: Tensor, rng: random.Random) -> Tensor:
    """Sensor noise and drifting exposure, which must not pass for motion."""
    exposure = rng.uniform(0.8, 1.15) + torch.linspace(0, rng.gauss(0, 0.02), len(clip))[:, None, None, None]
    noise = torch.randn(*clip.shape[:3], 1) * rng.choice([0, 0.5, 1, 3])
    return (clip * exposure + noise).clamp(0, 255)
