"""The detector's classes, from the table that the binary embeds."""

from .folders import MODELS

_ROWS = [line.split("\t") for line in (MODELS / "classes.tsv").read_text(encoding="utf-8").splitlines()]
LABELS = {int(index): label for index, label, _ in _ROWS}
INDICES = {label: index for index, label in LABELS.items()}
