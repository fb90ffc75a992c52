"""mBART's vocabulary, pruned to the pieces that the data uses: one list for English and one for Hindi."""

import json
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from .. import hub
from .model import END, MASK, SPECIAL_IDS, START, TAGS

UNKNOWN = "<unk>"
# Kept whatever their count, so that any word can at least be spelt.
ALPHABET = {*string.ascii_letters, *string.digits, *string.punctuation, "▁", "₹"}
DEVANAGARI = {chr(code) for code in range(0x900, 0x971)}


@dataclass
class Vocabulary:
    tokenizer: Tokenizer
    pretrained_rows: list[int]  # of each id, in the pretrained embedding table

    def ids(self, text: str) -> list[int]:
        return [piece + SPECIAL_IDS for piece in self.tokenizer.encode(text).ids]

    def text(self, ids: Sequence[int]) -> str:
        pieces = (self.tokenizer.id_to_token(i - SPECIAL_IDS) or "" for i in ids if i >= SPECIAL_IDS)
        return "".join(pieces).replace("▁", " ").strip()

    def source_ids(self, english: str, tags: Sequence[str]) -> list[int]:
        """ViTA's input: the sentence, a separator, then the distinct tags between commas."""
        ids = [START]
        for index, part in enumerate(english.split("<mask>")):
            ids += [MASK] * (index > 0) + self.ids(part)
        if tags:
            ids += [TAGS, *self.ids(", ".join(dict.fromkeys(tags)))]
        return [*ids, END]


def unigram(pieces: list[tuple[str, float]], english: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram(pieces, [piece for piece, _ in pieces].index(UNKNOWN)))
    steps = [normalizers.NFKC(), normalizers.Lowercase()] if english else [normalizers.NFC()]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    return tokenizer


def prune(texts: list[str], english: bool) -> Vocabulary:
    full = json.loads(hub.download("text_encoder", "tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"]
    pieces = [(piece, score) for piece, score in full]
    counts = Counter(row for encoding in unigram(pieces, english).encode_batch(texts) for row in encoding.ids)
    # English embeddings are frozen, so a rare piece costs only bytes. Every Hindi piece costs time at each step.
    least, always = (1, ALPHABET) if english else (8, ALPHABET | DEVANAGARI)
    rows = [row for row, (piece, _) in enumerate(pieces) if counts[row] >= least or piece in always or piece == UNKNOWN]
    row_of = {piece: row for row, (piece, _) in enumerate(pieces)}
    special_rows = [row_of[piece] for piece in ("<pad>", "<s>", "</s>", "▁#", "<mask>")]
    return Vocabulary(unigram([pieces[row] for row in rows], english), special_rows + rows)
