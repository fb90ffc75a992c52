"""Labelled pictures, with what the detector sees in each."""

import csv
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .. import records, trainer
from ..classes import LABELS
from ..detector.model import Detr, pixels
from ..folders import TRAINING, Folders
from .language import Label

# Smaller than the binary's input: most training pictures have no more pixels than this.
DETECTOR_LONG_SIDE_PX = 320
LEAST_SCORE = 0.7
MOST_OBJECTS = 10
SHARD_PICTURES = 200


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Tensor  # centre x, centre y, width, height; from 0 to 1
    appearance: Tensor  # DETR's query vector

    @property
    def area(self) -> float:
        return float(self.box[2] * self.box[3])


@dataclass(frozen=True)
class Picture:
    split: str
    label: Label
    rgb: Tensor  # [side, side, 3], the whole picture squeezed into the clip's square
    detections: list[Detection]


def detect(detector: Detr, image: Image.Image) -> list[Detection]:
    logits, boxes, queries = detector(pixels(image, DETECTOR_LONG_SIDE_PX))
    scores, classes = logits.softmax(-1)[:, :-1].max(-1)
    best = [i for i in scores.argsort(descending=True)[:MOST_OBJECTS] if scores[i] >= LEAST_SCORE]
    return [Detection(LABELS[int(classes[i])], float(scores[i]), boxes[i].clone(), queries[i].clone()) for i in best]


def squeeze(image: Image.Image, side_px: int) -> Tensor:
    return torch.from_numpy(np.array(image.resize((side_px, side_px), Image.Resampling.BILINEAR)))


def read_labels() -> dict[str, Label]:
    def label(fields: list[str]) -> Label:
        subject, count, action, thing, place = ({"-": "", "table": "dining table"}.get(f, f) for f in fields)
        return Label(subject, int(count or 1), action, thing, place)

    with (TRAINING / "labels/pictures.tsv").open(encoding="utf-8") as file:
        return {key: label(fields) for key, *fields in csv.reader(file, delimiter="\t")}


def load(folders: Folders, detector: Detr, side_px: int) -> list[Picture]:
    labels = read_labels()
    sets = {key.split("/")[0] for key in labels}
    listed = {records.key(record): record for name in sets for record in records.load(folders, name)}

    def look_at(keys: list[str]) -> list[Picture]:
        images = ((key, records.picture(folders, listed[key])) for key in keys)
        return [Picture(listed[k]["split"], labels[k], squeeze(im, side_px), detect(detector, im)) for k, im in images]

    keys, pictures = list(labels), []
    for start in range(0, len(keys), SHARD_PICTURES):
        shard = partial(look_at, keys[start : start + SHARD_PICTURES])
        pictures += trainer.cached(folders.work / f"pictures/{start}.pt", shard)
    return pictures
