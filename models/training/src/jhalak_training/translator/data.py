"""Sentence pairs, mixed and batched."""

import gzip
import random
from dataclasses import dataclass, replace
from pathlib import Path

from ..captioner import language
from ..folders import TRAINING
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Stage:
    name: str
    passes: dict[str, float]  # over each file of the data folder
    own_passes: int  # over pairs/
    camera_language_pairs: int
    rate_share: float


# The passes favour captions, which are what the product translates most.
GENERAL = Stage(
    "translator",
    {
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
    },
    own_passes=0,
    camera_language_pairs=7000,
    rate_share=1,
)
CAPTIONS = Stage(
    "translator_captions",
    {
        "train/hvg.train": 0.6,
        "train/model_labelled.camera": 2,
        "train/model_labelled.captions": 1,
        "train/model_labelled.kiosk": 1,
        "train/tatoeba": 0.1,
        "lexicon/gatitos": 0.5,
    },
    own_passes=5,
    camera_language_pairs=3000,
    rate_share=0.6,
)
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


def camera_language(count: int, rng: random.Random) -> list[Pair]:
    """What the quick captioner can say."""
    pairs = []
    for _ in range(count):
        label = language.random_label(rng)
        seen = [label.subject, label.thing, *rng.sample([*language.NOUNS], rng.randrange(3))]
        tags = [name for name in rng.sample(seen, len(seen)) if name in language.NOUNS]
        pairs.append(Pair(*language.sentences(label), tuple(tags) if rng.random() < 0.8 else ()))
    return pairs


def own_pairs() -> list[Pair]:
    """In the detailed captioner's style, tagged with the classes that they name, as a detector would tag them."""
    pairs = [pair for path in sorted(TRAINING.glob("pairs/*.tsv")) for pair in read(path)]
    return [replace(pair, tags=tuple(name for name in language.NOUNS if f" {name} " in pair.english)) for pair in pairs]


def mix(stage: Stage, hindi: Path, rng: random.Random) -> list[Pair]:
    held_out = {pair.english.lower() for path in hindi.glob("eval/*.tsv*") for pair in read(path)}
    written = camera_language(stage.camera_language_pairs, rng) + own_pairs() * stage.own_passes
    pairs = [pair for pair in written if pair.english.lower() not in held_out]
    for name, passes in stage.passes.items():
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
