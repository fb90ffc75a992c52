"""Turns a shot into encoder inputs and a target sentence that claims only what those inputs support."""

import random
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..classes import INDICES
from .language import ANIMALS, HELD, NOUNS, SUPPORTS, VEHICLES, Label
from .pictures import Detection
from .r3 import OBJECT_MEASURES, Scene
from .shots import Shot

INSIDE = ("room", "kitchen", "bathroom", "indoors")
THINGS = tuple(name for name in NOUNS if name not in ("person", *ANIMALS, *VEHICLES))
# A still subject in video is not doing what it seemed to do in the photo.
AT_REST = {"walking": "", "running": "", "jumping": "", "moving": "parked"}
LEAST_SUBJECT_AREA = 0.004


@dataclass(frozen=True)
class Example:
    grid: Tensor
    shot: Shot


def measures(found: Detection, earlier: Tensor | None) -> Tensor:
    """Score, box, whether it was tracked, and how far it moved and grew. The twin of `Object::measures`."""
    change = torch.zeros(5)
    if earlier is not None:
        shift = (found.box[:2] - earlier[:2]).abs() / found.box[3].clamp(min=0.01)
        growth = (found.box[2:].clamp(min=0.01) / earlier[2:].clamp(min=0.01)).log().abs()
        change = torch.cat([torch.ones(1), (6 * torch.cat([shift, growth])).clamp(max=3)])
    return torch.cat([torch.tensor([found.score]), found.box, change])


def rests_on(item: Detection, support: Detection) -> bool:
    base = item.box[:2] + torch.tensor([0, item.box[3] / 2])
    return bool(((base - support.box[:2]).abs() <= support.box[2:] / 2 + 0.02).all())


def label_from_detections(detections: list[Detection], place: str) -> Label:
    """The largest object is the subject, unless something rests on it."""
    ranked = sorted((d for d in detections if d.label in NOUNS and d.area > LEAST_SUBJECT_AREA), key=lambda d: -d.area)
    if not ranked:
        return Label("", place=place)
    resting = [d for d in ranked if ranked[0].label in SUPPORTS and d.label in HELD and rests_on(d, ranked[0])]
    subject, thing = (resting[0].label, ranked[0].label) if resting else (ranked[0].label, "")
    return Label(subject, min(3, sum(d.label == subject for d in detections)), "", thing, place)


def grounded(shot: Shot) -> Label | None:
    """Drops what the detector missed. None when that is a person: calling the room empty would be false."""
    label, seen = shot.label, [found.label for found in shot.detections]
    label = replace(label, thing=label.thing if label.thing in seen else "")
    if label.subject == "hand":
        return label if "person" in seen else None
    if label.subject not in seen:
        return None if label.subject == "person" else label_from_detections(shot.detections, label.place)
    count = seen.count(label.subject)
    return replace(label, count=min(count, label.count if label.subject == "person" else 3))


def as_photo(shot: Shot) -> Shot:
    return replace(shot, earlier_boxes=[None] * len(shot.detections))


def keeping(shot: Shot, kept: list[int]) -> Shot:
    detections = [shot.detections[i] for i in kept]
    return replace(shot, detections=detections, earlier_boxes=[shot.earlier_boxes[i] for i in kept])


def without_people(shot: Shot, rng: random.Random) -> Shot:
    """Nearly every picture shows a person, and a camera mostly does not. The detector must decide who is there."""
    odds = rng.choice([0, 0.7, 1, 1])
    kept = [
        i for i, found in enumerate(shot.detections) if found.label not in ("person", "tie") and rng.random() < odds
    ]
    shot = keeping(shot, kept)
    return replace(shot, label=label_from_detections(shot.detections, shot.label.place))


def with_another_class(shot: Shot, rng: random.Random) -> Shot:
    """Most classes are a subject only a few times, so swap one for another in the input and the target alike."""
    label = shot.label
    old = label.thing if label.subject in ("person", "hand") else label.subject
    kind = next((kind for kind in (ANIMALS, VEHICLES, HELD, THINGS) if old in kind), None)
    if kind is None or (old == label.thing and kind is not HELD):
        return shot
    new = rng.choice(kind)
    if any(found.label == new for found in shot.detections):
        return shot
    label = replace(label, thing=new) if old == label.thing else replace(label, subject=new)
    return replace(
        shot, label=label, detections=[replace(d, label=new) if d.label == old else d for d in shot.detections]
    )


def jittered(shot: Shot, rng: random.Random) -> Shot:
    """Boxes wobble between frames, most in width as arms move, and a tracker now and then loses one."""

    def wobble(box: Tensor | None) -> Tensor | None:
        if box is None or rng.random() < 0.05:
            return None
        spread = rng.choice([0.003, 0.01, 0.025])
        widening = box[2] * rng.gauss(0, 5 * spread)
        edge = torch.tensor([rng.choice([-0.5, 0, 0.5]), 0, 1, 0]) * widening
        return box + edge + torch.randn(4) * spread * box[2:].repeat(2)

    return replace(shot, earlier_boxes=[wobble(box) for box in shot.earlier_boxes])


def vaguer_place(label: Label) -> Label:
    return replace(label, place="indoors" if label.place in INSIDE else "outdoors" if label.place else "")


def hedged(label: Label, rng: random.Random) -> Label:
    """Vaguer targets some of the time, so that greedy search picks a detail only when it is likely."""
    label = vaguer_place(label) if rng.random() < 0.3 else label
    return replace(label, action="") if rng.random() < 0.2 else label


def vary(shot: Shot, rng: random.Random) -> Shot:
    if shot.motion == "still" and rng.random() < 0.3:
        shot = without_people(shot, rng)
    if rng.random() < 0.5:
        shot = with_another_class(shot, rng)
    if shot.motion == "still" and rng.random() < 0.5:
        shot = as_photo(shot)
    elif shot.motion in ("still", "fidgeting"):
        shot = replace(shot, label=replace(shot.label, action=AT_REST.get(shot.label.action, shot.label.action)))
    return replace(jittered(shot, rng), label=hedged(shot.label, rng))


def collate(examples: list[Example], appearance_width: int) -> Scene:
    def padded(rows: list[list[Tensor]], *shape: int) -> Tensor:
        return pad_sequence([torch.stack(row) if row else torch.zeros(0, *shape) for row in rows], batch_first=True)

    shots = [example.shot for example in examples]
    classes = pad_sequence([torch.tensor([INDICES[d.label] for d in s.detections]).long() for s in shots], True)
    return Scene(
        torch.stack([example.grid for example in examples]).float(),
        classes,
        padded([list(map(measures, shot.detections, shot.earlier_boxes)) for shot in shots], OBJECT_MEASURES),
        padded([[found.appearance for found in shot.detections] for shot in shots], appearance_width),
        classes > 0,
    )
