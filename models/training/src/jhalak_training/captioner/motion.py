"""Trains SlowFast: the Fast pathway alone to tell kinds of motion apart, then both pathways together."""

import random
import re

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import hub, trainer
from ..convolution import Block, calibrate, fold_resnet, normalize
from ..folders import Folders
from .language import ACTIONS, PLACES
from .pictures import Picture
from .shots import MOTIONS, Shot, animate, can_travel, motions_for, through_a_camera
from .slowfast import SlowFast, SlowFastConfig, inflate

FAST_STEPS, JOINT_STEPS, BATCH_CLIPS = 700, 150, 12
CALIBRATION_BATCHES = 20


@torch.no_grad()
def initial_model(config: SlowFastConfig) -> SlowFast:
    model = SlowFast(config)
    inflate(model, fold_resnet(hub.weights("slow_pathway")))
    # Filters that sum to zero over time answer to change from the first step. Frames near a clip's ends, where the
    # padding shows, still carry appearance.
    stem = model.fast_stem.weight
    stem.copy_(3 * (stem - stem.mean(1, keepdim=True)))
    for block in model.fast.modules():
        if isinstance(block, Block):
            block.conv2.weight.mul_(0.2)
    return model


def train(
    folders: Folders, config: SlowFastConfig, pictures: list[Picture], real: list[tuple[Tensor, Shot]]
) -> SlowFast:
    torch.manual_seed(0)
    model = initial_model(config)
    pictures = [picture for picture in pictures if picture.split == "train"]
    travellers = [picture for picture in pictures if can_travel(picture)]
    real = [(clip, shot) for clip, shot in real if shot.split == "train"]

    def draw(rng: random.Random) -> tuple[Tensor, Shot]:
        if rng.random() < 0.25:
            clip, shot = rng.choice(real)
        else:
            picture = rng.choice(rng.choice([pictures, travellers]))
            motions = motions_for(picture)
            clip, shot = animate(picture, rng.choice([*motions, motions[-1]]), config.frames, rng)
        return normalize(through_a_camera(clip.flip(2) if rng.random() < 0.5 else clip, rng)), shot

    def batch(seed: int) -> tuple[Tensor, list[Shot]]:
        rng = random.Random(seed)
        drawn = [draw(rng) for _ in range(BATCH_CLIPS)]
        return torch.stack([clip for clip, _ in drawn]), [shot for _, shot in drawn]

    heads = nn.ModuleDict({"motion": nn.Linear(model.fast_channels, len(MOTIONS))})
    heads.update({"action": nn.Linear(model.channels, len(ACTIONS)), "place": nn.Linear(model.channels, len(PLACES))})

    def head_loss(head: str, tokens: Tensor, names: list[str], answers: list[str]) -> Tensor:
        targets = torch.tensor([names.index(answer if answer in names else "") for answer in answers])
        return F.cross_entropy(heads[head](tokens.mean(1)), targets, label_smoothing=0.05)

    def fast_loss(step: int) -> Tensor:
        clips, shots = batch(step)
        return head_loss("motion", model.fast_alone(clips), [*MOTIONS], [shot.motion for shot in shots])

    def joint_loss(step: int) -> Tensor:
        clips, shots = batch(FAST_STEPS + step)
        tokens = model(clips)
        return (
            head_loss("motion", tokens[..., -model.fast_channels :], [*MOTIONS], [shot.motion for shot in shots])
            + head_loss("action", tokens, [*ACTIONS], [shot.label.action for shot in shots])
            + head_loss("place", tokens, [*PLACES], [shot.label.place for shot in shots])
        )

    whole, fast = nn.ModuleList([model, heads]), [*model.fast_stem.parameters(), *model.fast.parameters()]
    groups = [{"params": [*fast, *heads["motion"].parameters()], "lr": 1.5e-3}]
    trainer.train(whole, groups, FAST_STEPS, fast_loss, folders.work / "fast_pathway.pt")

    # In the Slow pathway only what ImageNet left at zero needs to move: lateral inputs and other time steps.
    reads_lateral = re.compile(r"\d\.0\.(conv1|downsample)\.weight").fullmatch
    widened = [
        w for name, w in model.slow.named_parameters() if reads_lateral(name) or (w.dim() > 1 and w.shape[1] > 1)
    ]
    model.slow_stem.requires_grad_(False)
    model.slow.requires_grad_(False)
    groups = [
        {"params": [weight.requires_grad_() for weight in widened], "lr": 2e-5},
        {"params": [*fast, *model.lateral.parameters()], "lr": 2e-4},
        {"params": [*heads.parameters()], "lr": 3e-3},
    ]
    trainer.train(whole, groups, JOINT_STEPS, joint_loss, folders.work / "slowfast.pt")

    calibrate(model, model, (batch(-seed)[0][:4] for seed in range(1, 1 + CALIBRATION_BATCHES)))
    model.share_joined_scales()
    return model.requires_grad_(False)
