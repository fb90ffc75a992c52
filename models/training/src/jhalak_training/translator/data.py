"""Sentence pairs, mixed and batched."""

import gzip
import random
from dataclasses import dataclass, replace
from pathlib import Path

from ..captioner import language
from .vocabulary import Vocabulary

# Passes over each file. They favour captions, which are what the product translates most.
PASSES = {
    "train/hvg.train": 3.5,
    "train/model_labelled.camera": 4,
    "train/model_labelled.captions": 2.5,
    "train/model_labelled.kiosk": 4,
    "train/flickr8k": 0.6,
    "train/msrvtt": 0.7,
    "train/tatoeba": 1,
    "train/tatoeba_short_mt": 0.3,
    "train/wmt20chat": 0.3,
    "train/digit_gov_ui": 0.2,
    "lexicon/gatitos": 2,
    "lexicon/cldr_object_names": 2,
}
CAMERA_LANGUAGE_PAIRS = 7000
LONGEST_TOKENS = 48
BATCH_TOKENS = 800
Example = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Pair:
    english: str
    hindi: str
    tags: tuple[str, ...] = ()


def read(path: Path) -> list[Pair]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    rows = [line.split("\t") for line in data.decode().rstrip("\n").split("\n")]
    return [Pair(row[0], row[1], tuple(filter(None, "".join(row[3:4]).split(",")))) for row in rows]


def camera_language(hindi: Path, rng: random.Random) -> list[Pair]:
    """What the captioner can say, less any sentence that the camera evaluation set happens to hold."""
    held_out = {pair.english for pair in read(hindi / "eval/camera.tsv")}
    pairs = []
    for _ in range(CAMERA_LANGUAGE_PAIRS):
        label = language.random_label(rng)
        seen = [label.subject, label.thing, *rng.sample([*language.NOUNS], rng.randrange(3))]
        tags = [name for name in rng.sample(seen, len(seen)) if name in language.NOUNS]
        pairs.append(Pair(*language.sentences(label), tuple(tags) if rng.random() < 0.8 else ()))
    return [pair for pair in pairs if pair.english not in held_out]


def mix(hindi: Path, rng: random.Random) -> list[Pair]:
    pairs = camera_language(hindi, rng)
    for name, passes in PASSES.items():
        whole = read(hindi / f"{name}.tsv.gz")
        pairs += whole * int(passes) + rng.sample(whole, int(passes % 1 * len(whole)))
    rng.shuffle(pairs)
    # Masked words teach the model to read the tags. As in ViTA, training ends without them.
    for index, pair in enumerate(pairs[: len(pairs) * 2 // 3]):
        if pair.tags and rng.random() < 0.25:
            words = ["<mask>" if rng.random() < 0.15 else word for word in pair.english.split()]
            pairs[index] = replace(pair, english=" ".join(words))
    return pairs


def batches(pairs: list[Pair], source: Vocabulary, target: Vocabulary, rng: random.Random) -> list[list[Example]]:
    """Keeps the order of `pairs` roughly, while putting similar lengths together to spare padding."""
    examples = [(source.source_ids(pair.english, pair.tags), target.ids(pair.hindi)) for pair in pairs]
    examples = [example for example in examples if max(map(len, example)) <= LONGEST_TOKENS]
    result = []
    for start in range(0, len(examples), 4000):
        group: list[list[Example]] = [[]]
        for example in sorted(examples[start : start + 4000], key=lambda e: (len(e[0]) // 3, len(e[1]))):
            if sum(len(s) + len(t) for s, t in group[-1]) >= BATCH_TOKENS:
                group.append([])
            group[-1].append(example)
        result += rng.sample(group, len(group))
    return result
