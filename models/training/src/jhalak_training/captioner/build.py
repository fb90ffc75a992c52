"""Trains the captioner, writes its int8 file, and scores that file for its card."""

import logging
import tomllib
from dataclasses import replace

import torch
from torch import Tensor

from .. import cards, model_file
from ..folders import MODELS, Folders
from . import train
from .examples import Example, as_photo, collate, vaguer_place
from .language import Label
from .r3 import END, R3, START, R3Config
from .slowfast import SlowFast, SlowFastConfig

log = logging.getLogger(__name__)


def joined_state(slowfast: SlowFast, r3: R3) -> dict[str, Tensor]:
    return slowfast.state_dict() | r3.state_dict()


@torch.no_grad()
def greedy(model: R3, examples: list[Example], known_words: list[str]) -> list[list[str]]:
    encoded = model.encode(collate(examples, model.config.appearance_width))
    ids = torch.full((len(examples), 1), START)
    while not (ids == END).any(1).all() and ids.shape[1] < model.config.most_words:
        ids = torch.cat([ids, model.decode(ids, *encoded)[:, -1:].argmax(-1)], 1)
    return [[known_words[i] for i in row[1 : [*row, END].index(END)]] for row in ids.tolist()]


def agrees(caption: list[str], label: Label) -> bool:
    """Whether the caption is the label's sentence, or that sentence with details left out."""
    places = (label, vaguer_place(label), replace(label, place=""))
    vaguer = [
        vague for exact in places for vague in (exact, replace(exact, thing=""), replace(exact, thing="", action=""))
    ]
    return caption in map(train.words, vaguer)


def build(folders: Folders) -> None:
    config = tomllib.loads((MODELS / "configs/captioner.toml").read_text(encoding="utf-8"))
    slowfast, examples = train.prepare(folders, SlowFastConfig(**config["slowfast"]))
    known_words = train.vocabulary()
    r3 = train.train(folders, R3Config(**config["r3"]), examples, known_words)
    path = MODELS / "captioner.safetensors"
    model_file.save(path, "slowfast-r3", config | {"words": known_words}, joined_state(slowfast, r3))
    r3.load_state_dict(model_file.load(path)[1], strict=False)

    held_out = [example for example in examples if example.shot.split == "val"]
    held_out = [replace(e, shot=as_photo(e.shot)) if e.shot.motion == "still" else e for e in held_out]
    captions, labels = greedy(r3, held_out, known_words), [example.shot.label for example in held_out]
    for caption, label in list(zip(captions, labels, strict=True))[::20]:
        log.info("%s | %s", " ".join(caption), " ".join(train.words(label)))
    cards.write(
        "captioner",
        slowfast_parameters=f"{sum(p.numel() for p in slowfast.parameters()) / 1e6:.1f}",
        r3_parameters=f"{sum(p.numel() for p in r3.parameters()) / 1e6:.1f}",
        megabytes=cards.megabytes("captioner"),
        words=len(known_words),
        training_shots=len(examples) - len(held_out),
        held_out_shots=len(held_out),
        agreeing=f"{sum(map(agrees, captions, labels)) / len(labels):.0%}",
        exact=f"{sum(c == train.words(label) for c, label in zip(captions, labels, strict=True)) / len(labels):.0%}",
    )
