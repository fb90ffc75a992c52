"""From labelled pictures and clips to a trained captioner."""

import random
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .. import trainer
from ..convolution import normalize
from ..detector.model import pretrained
from ..folders import Folders
from . import language, motion, pictures, shots
from .examples import Example, collate, grounded, vary
from .r3 import END, R3, START, R3Config
from .slowfast import SlowFast, SlowFastConfig

STEPS, BATCH_CLIPS = 3000, 32
SHARD_PICTURES = 500
IGNORED = -100


def words(label: language.Label) -> list[str]:
    return language.sentences(label)[0].replace(".", " .").split()


def vocabulary() -> list[str]:
    rng = random.Random(0)
    return ["<start>", "<end>", *sorted({word for _ in range(100_000) for word in words(language.random_label(rng))})]


def watch(slowfast: SlowFast, clip: Tensor, shot: shots.Shot, rng: random.Random) -> list[Example]:
    """One example, or none if the shot cannot be grounded."""
    label = grounded(shot)
    if label is None:
        return []
    grid = slowfast(normalize(shots.through_a_camera(clip, rng))[None])[0]
    return [Example(grid.half(), replace(shot, label=label))]


def watch_pictures(slowfast: SlowFast, some: list[pictures.Picture]) -> list[Example]:
    rng, examples = random.Random(0), []
    for picture in some:
        motions = shots.motions_for(picture)
        chosen = [rng.choice(motions[:-1]), motions[-1]] if shots.can_travel(picture) else [rng.choice(motions)]
        for name in chosen:
            examples += watch(slowfast, *shots.animate(picture, name, slowfast.config.frames, rng), rng)
    return examples


def prepare(folders: Folders, config: SlowFastConfig) -> tuple[SlowFast, list[Example]]:
    detector, rng = pretrained(), random.Random(0)
    labelled = pictures.load(folders, detector, config.side_px)
    real = trainer.cached(folders.work / "real_shots.pt", lambda: shots.real_shots(folders, detector, config))
    slowfast = motion.train(folders, config, labelled, real)
    examples = trainer.cached(
        folders.work / "examples/real.pt", lambda: [e for clip, shot in real for e in watch(slowfast, clip, shot, rng)]
    )
    for start in range(0, len(labelled), SHARD_PICTURES):
        shard = partial(watch_pictures, slowfast, labelled[start : start + SHARD_PICTURES])
        examples += trainer.cached(folders.work / f"examples/{start}.pt", shard)
    return slowfast, examples


def train(folders: Folders, config: R3Config, examples: list[Example], known_words: list[str]) -> R3:
    torch.manual_seed(0)
    ids = {word: index for index, word in enumerate(known_words)}
    examples = [example for example in examples if example.shot.split == "train"]
    model = R3(config, examples[0].grid.shape[1], len(known_words))
    spread = torch.stack([example.grid for example in examples[::10]]).float().square().mean((0, 1)).sqrt()
    model.grid_gain.copy_(1 / (spread + 0.1 * spread.median()))

    def loss(step: int) -> Tensor:
        rng = random.Random(step)
        batch = [replace(example, shot=vary(example.shot, rng)) for example in rng.sample(examples, BATCH_CLIPS)]
        scene = collate(batch, config.appearance_width)
        scene.grid = F.dropout(scene.grid, 0.2)
        # Other detectors give no query vectors, so the model must also manage without them.
        scene.appearance = F.dropout(scene.appearance, 0.2) * (torch.rand(BATCH_CLIPS, 1, 1) > 0.15)
        rows = [torch.tensor([START, *(ids[word] for word in words(example.shot.label)), END]) for example in batch]
        target = pad_sequence(rows, batch_first=True, padding_value=IGNORED)
        logits = model.decode(target[:, :-1].clamp(min=0), *model.encode(scene))
        return F.cross_entropy(logits.mT, target[:, 1:], ignore_index=IGNORED) + model.lookup_loss()

    trainer.train(model, [{"params": [*model.parameters()], "lr": 8e-4}], STEPS, loss, folders.work / "r3.pt")
    return model
