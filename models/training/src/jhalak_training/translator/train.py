"""From sentence pairs to a trained translator."""

import random

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .. import hub, trainer
from ..folders import Folders
from . import data
from .model import END, PAD, START, Translator, TranslatorConfig
from .vocabulary import Vocabulary, prune

BERT_NAMES = {
    "self_attn.q_proj": "attention.self.query",
    "self_attn.k_proj": "attention.self.key",
    "self_attn.v_proj": "attention.self.value",
    "self_attn.out_proj": "attention.output.dense",
    "self_attn_layer_norm": "attention.output.LayerNorm",
    "fc1": "intermediate.dense",
    "fc2": "output.dense",
    "final_layer_norm": "output.LayerNorm",
}


def warm_start(source: Vocabulary, target: Vocabulary) -> Translator:
    config = TranslatorConfig(len(source.pretrained_rows), len(target.pretrained_rows))
    model, bert = Translator(config), hub.weights("text_encoder")
    words = bert["embeddings.word_embeddings.weight"]
    positions = bert["embeddings.position_embeddings.weight"][: config.positions]
    hindi = words[target.pretrained_rows] - words[target.pretrained_rows].mean(0)
    state = {
        "source_words.weight": words[source.pretrained_rows],
        "source_positions.weight": positions + bert["embeddings.token_type_embeddings.weight"][0],
        "target_words.weight": F.normalize(hindi) * 0.8,
        "target_positions.weight": F.normalize(positions - positions.mean(0)) * 0.5,
    }
    for part in ("weight", "bias"):
        state[f"source_norm.{part}"] = bert[f"embeddings.LayerNorm.{part}"]
        for layer in range(config.encoder_layers):
            for ours, theirs in BERT_NAMES.items():
                state[f"encoder.{layer}.{ours}.{part}"] = bert[f"encoder.layer.{layer}.{theirs}.{part}"]
    # The two languages share an embedding space, so passing a source vector through is already a rough translation.
    for projection in ("v_proj", "out_proj"):
        state[f"decoder.{config.decoder_layers - 1}.encoder_attn.{projection}.weight"] = torch.eye(config.width)
    model.load_state_dict(model.state_dict() | state)
    model.source_words.requires_grad_(False)
    return model


def padded(rows: list[list[int]]) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=PAD)


def loss(model: Translator, batch: list[data.Example]) -> Tensor:
    target = padded([[START, *ids, END] for _, ids in batch])
    hidden = model.decode(target[:, :-1], *model.encode(padded([ids for ids, _ in batch])))
    real = target[:, 1:] != PAD
    return F.cross_entropy(model.target_words(hidden[real]), target[:, 1:][real], label_smoothing=0.1)


def prepare(folders: Folders) -> tuple[Vocabulary, Vocabulary, list[list[data.Example]]]:
    rng, hindi = random.Random(0), folders.data / "hindi"
    pairs = data.mix(data.GENERAL, hindi, rng)
    every_english = [pair.english for path in sorted(hindi.glob("train/*")) for pair in data.read(path)]
    source = prune(every_english + [" ".join([pair.english, *pair.tags]) for pair in pairs], english=True)
    target = prune([pair.hindi for pair in pairs], english=False)
    return source, target, data.batches(pairs, source, target, rng)


def run_stage(folders: Folders, model: Translator, stage: data.Stage, batches: list[list[data.Example]]) -> None:
    named = [(name, parameter) for name, parameter in model.named_parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for name, p in named if name.startswith(prefixes)], "lr": rate * stage.rate_share}
        for prefixes, rate in ((("source", "encoder"), 2e-4), (("target", "decoder"), 8e-4))
    ]
    trainer.train(
        model, groups, len(batches), lambda step: loss(model, batches[step]), folders.work / f"{stage.name}.pt"
    )


def train(folders: Folders) -> tuple[Translator, Vocabulary, Vocabulary]:
    torch.manual_seed(0)
    source, target, batches = trainer.cached(folders.work / "translator_batches.pt", lambda: prepare(folders))
    model, rng = warm_start(source, target), random.Random(1)
    run_stage(folders, model, data.GENERAL, batches)
    captions = data.mix(data.CAPTIONS, folders.data / "hindi", rng)
    run_stage(folders, model, data.CAPTIONS, data.batches(captions, source, target, rng))
    return model, source, target
