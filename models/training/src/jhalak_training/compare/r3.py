"""R3 in ONNX Runtime: an encoder, and a decoder of one step with a key and value cache."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..captioner import objects
from ..captioner.objects import Object
from ..captioner.r3 import END, OBJECT_MEASURES, R3, START, Layer, R3Attention, distance_buckets
from ..captioner.slowfast import TIME_STEPS
from ..classes import INDICES
from .runtime import Runtime, Traced, attend
from .search import Hypothesis, explore
from .vision import ASPECT

BEAM_WIDTH, NEGLIGIBLE_NATS, UNSEEN_PENALTY = 12, 6.0, 4.0
LEAST_SHARE = 0.01
MOST_TOKENS = 64
MEMORY_PARTS = 4


def rms(norm: nn.RMSNorm, x: Tensor) -> Tensor:
    """In the form that ONNX Runtime fuses."""
    return x / (x.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt() * norm.weight


def project(block: R3Attention, x: Tensor, positions: Tensor) -> list[Tensor]:
    placed = x + positions
    return [block.general["k"](x), block.general["v"](x), block.role["k"](placed), block.role["v"](placed)]


def attention(block: R3Attention, normed: Tensor, positions: Tensor, bias: Tensor, memory: list[Tensor]) -> Tensor:
    general = attend(block.general["q"](normed), memory[0], memory[1], block.heads, bias)
    found = attend(block.role["q"](normed + positions), memory[2], memory[3], block.heads)
    dictionary = F.normalize(block.dictionary)
    chosen = F.linear(found.reshape(-1, dictionary.shape[1]), dictionary).argmax(-1)
    return block.out(general * F.embedding(chosen, block.role_norm(dictionary)).reshape_as(general))


def feed_forward(layer: Layer, x: Tensor) -> Tensor:
    return x + layer.fc2(layer.fc1(rms(layer.norm, x)).relu())


def encode(model: R3, grid: Tensor, classes: Tensor, measures: Tensor, looks: Tensor, *places: Tensor) -> list[Tensor]:
    times, boxes, bias = places
    found = model.object_class(classes) + model.object_measures(measures) + model.object_appearance(looks)
    x, positions = torch.cat([model.grid(grid * model.grid_gain), found], 1), model.positions(times, boxes)
    for layer in cast(Iterable[Layer], model.encoder):
        normed = rms(layer.self_attn.norm, x)
        memory = project(layer.self_attn, normed, positions)
        x = feed_forward(layer, x + attention(layer.self_attn, normed, positions, bias, memory))
    x = rms(model.encoder_norm, x)
    return [part for layer in cast(Iterable[Layer], model.decoder) for part in project(layer.cross_attn, x, positions)]


def step(model: R3, words: Tensor, parents: Tensor, now: Tensor, penalties: Tensor, *rest: Tensor) -> list[Tensor]:
    """`rest` is the two biases, the encoder's outputs, then the caches."""
    self_bias, cross_bias, *states = rest
    x, position, caches, width = model.words(words)[:, None], model.word_time(now), [], model.config.width
    for index, layer in enumerate(cast(Iterable[Layer], model.decoder)):
        memory, past = (states[start + index * MEMORY_PARTS :][:MEMORY_PARTS] for start in (0, len(states) // 2))
        normed = rms(layer.self_attn.norm, x)
        new = project(layer.self_attn, normed, position)
        caches += [torch.cat([old[parents], row], 1) for old, row in zip(past, new, strict=True)]
        # For cross-attention the hypotheses are rows of one batch, so that the memory is not copied.
        x = (x + attention(layer.self_attn, normed, position, self_bias, caches[-MEMORY_PARTS:])).reshape(1, -1, width)
        x = x + attention(layer.cross_attn, rms(layer.cross_attn.norm, x), position, cross_bias, memory)
        x = feed_forward(layer, x).reshape(-1, 1, width)
    return [(model.next_word(rms(model.decoder_norm, x)) - penalties).log_softmax(-1)[:, 0], *caches]


class Captioner:
    def __init__(self, runtime: Runtime, model: R3, config: dict[str, Any], grid_tokens: int) -> None:
        self.config, self.words, self.meanings = model.config, config["words"], config["meanings"]
        tables = [(model.encoder_bias, False), (model.decoder_bias, True), (model.cross_bias, False)]
        self.encoder_bias, self.self_bias, self.cross_bias = (
            table[distance_buckets(MOST_TOKENS, MOST_TOKENS, len(table), causal)].permute(2, 0, 1)[None].numpy()
            for table, causal in tables
        )
        windows = math.isqrt(grid_tokens // TIME_STEPS)
        cells = list(np.ndindex(TIME_STEPS, windows, windows))
        self.grid_times = [time for time, _, _ in cells]
        self.grid_boxes = [[side / (windows + 1) for side in (column + 1, row + 1, 2, 2)] for _, row, column in cells]

        person = Object("person", 1, objects.WHOLE, torch.zeros(model.config.appearance_width))
        inputs = self.encoder_inputs(np.zeros((grid_tokens, len(model.grid_gain)), np.float32), [person])
        free = [[], [1], [1], [1], [1], [1], [2, 3]]
        self.encoder = runtime.transformer(
            "r3_encoder", Traced(model, partial(encode, model)), [*map(torch.from_numpy, inputs)], free
        )
        memories = self.encoder(*inputs)
        example = [*self.step_inputs([0], [START], 0, self.penalties([]), memories), *self.no_caches(memories)]
        free = [[0], [0], [], [], [3], [2, 3], *[[1]] * len(memories), *[[0, 1]] * len(memories)]
        self.decoder = runtime.transformer(
            "r3_decoder", Traced(model, partial(step, model)), [*map(torch.from_numpy, example)], free
        )

    def encoder_inputs(self, grid: np.ndarray, found: list[Object]) -> list[np.ndarray]:
        subject, tokens = objects.subject(found), len(grid) + len(found)
        measures = [objects.measures(one, one is subject, ASPECT, filmed=True) for one in found]
        return [
            grid[None],
            np.array([[INDICES[one.label] for one in found]], np.int64),
            np.array(measures, np.float32).reshape(1, -1, OBJECT_MEASURES),
            np.array([one.appearance.numpy() for one in found], np.float32).reshape(
                1, -1, self.config.appearance_width
            ),
            np.array([self.grid_times + [TIME_STEPS - 1] * len(found)]),
            np.array([self.grid_boxes + [list(one.rect) for one in found]], np.float32),
            self.encoder_bias[..., :tokens, :tokens].copy(),
        ]

    def step_inputs(
        self, parents: list[int], words: list[int], now: int, penalties: np.ndarray, memories: list[np.ndarray]
    ) -> list[np.ndarray]:
        cross_bias = self.cross_bias[:, :, now : now + 1, : memories[0].shape[1]].repeat(len(words), 2)
        self_bias = self.self_bias[:, :, now : now + 1, : now + 1].copy()
        return [np.array(words), np.array(parents), np.array([now]), penalties, self_bias, cross_bias, *memories]

    def no_caches(self, memories: list[np.ndarray]) -> list[np.ndarray]:
        return [np.zeros((1, 0, self.config.width), np.float32) for _ in memories]

    def penalties(self, found: list[Object]) -> np.ndarray:
        seen, classes = {one.label for one in found}, self.meanings["classes"]
        return np.array(
            [UNSEEN_PENALTY * (w in classes and seen.isdisjoint(classes[w])) for w in self.words], np.float32
        )

    def caption(self, grid: np.ndarray, found: list[Object]) -> str:
        memories, penalties = self.encoder(*self.encoder_inputs(grid, found)), self.penalties(found)
        caches = self.no_caches(memories)

        def advance(parents: list[int], words: list[int], now: int) -> np.ndarray:
            scores, *caches[:] = self.decoder(*self.step_inputs(parents, words, now, penalties, memories), *caches)
            return scores

        def rivals(score: float, rival: Hypothesis) -> bool:
            return score > rival.log_probability - NEGLIGIBLE_NATS

        return self.choose(explore(advance, (START, END), BEAM_WIDTH, self.config.most_words, rivals))

    def choose(self, sentences: list[Hypothesis]) -> str:
        """As src/vision/claims.rs does."""
        worded = [[self.words[token] for token in sentence.tokens[1:]] for sentence in sentences]
        claims = [{claim for w in words for claim in self.meanings["claims"].get(w, [w])} for words in worded]
        odds = [math.exp(sentence.log_probability) for sentence in sentences]
        beliefs = {
            claim: sum(p for p, made in zip(odds, claims, strict=True) if claim in made) / sum(odds)
            for claim in set().union(*claims)
        }
        gains = [sum(beliefs[claim] - self.meanings["least_belief"] for claim in made) for made in claims]
        likely = [index for index, p in enumerate(odds) if p >= LEAST_SHARE * sum(odds)]
        sound = [index for index in likely if not any(word[0].isupper() for word in worded[index][1:])]
        best = max(sound, key=lambda index: gains[index] + 1e-3 * odds[index])
        return " ".join(worded[best]).replace(" .", ".").replace(" ,", ",")
