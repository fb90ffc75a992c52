"""Trains the translator, writes its int8 file, and scores that file for its card."""

import json
import re
from dataclasses import asdict

import sacrebleu
import torch

from .. import cards, model_file
from ..folders import MODELS, Folders
from . import data
from .model import END, START, Translator
from .train import padded, train
from .vocabulary import Vocabulary

SCORING_BATCH = 50


@torch.no_grad()
def greedy(model: Translator, sources: list[list[int]]) -> list[list[int]]:
    memory, mask = model.encode(padded(sources))
    ids = torch.full((len(sources), 1), START)
    while not (ids == END).any(1).all() and ids.shape[1] < 2 * max(map(len, sources)):
        ids = torch.cat([ids, model.target_words(model.decode(ids, memory, mask)[:, -1:]).argmax(-1)], 1)
    return [row[1 : [*row, END].index(END)] for row in ids.tolist()]


def bleu(model: Translator, source: Vocabulary, target: Vocabulary, pairs: list[data.Pair]) -> float:
    def split(text: str) -> str:
        return " ".join(re.findall(r"[^\s!-/:-@।]+|\S", text))

    pairs = sorted(pairs, key=lambda pair: len(pair.english))
    sources = [source.source_ids(pair.english, pair.tags) for pair in pairs]
    batches = (sources[start : start + SCORING_BATCH] for start in range(0, len(sources), SCORING_BATCH))
    output = [split(target.text(ids)) for batch in batches for ids in greedy(model, batch)]
    return sacrebleu.corpus_bleu(output, [[split(pair.hindi) for pair in pairs]], tokenize="none", force=True).score


def build(folders: Folders) -> None:
    model, source, target = train(folders)
    pieces = [target.tokenizer.id_to_token(i) for i in range(target.tokenizer.get_vocab_size())]
    documents = {
        "source_tokenizer": model_file.document(source.tokenizer.to_str()),
        "target_pieces": model_file.document(json.dumps(pieces, ensure_ascii=False)),
    }
    path = MODELS / "translator.safetensors"
    model_file.save(path, "vita", asdict(model.config), model.state_dict() | documents)
    model.load_state_dict({name: tensor for name, tensor in model_file.load(path)[1].items() if name not in documents})
    cards.write(
        "translator",
        **asdict(model.config),
        parameters=f"{sum(parameter.numel() for parameter in model.parameters()) / 1e6:.1f}",
        megabytes=cards.megabytes("translator"),
        dev_bleu=f"{bleu(model, source, target, data.read(folders.data / 'hindi/eval/hvg.dev.tsv.gz')):.1f}",
    )
