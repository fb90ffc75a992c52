"""Model cards: each model's card.md with the measured figures filled in."""

from importlib.resources import files
from string import Template

from .folders import MODELS


def write(model: str, **figures: object) -> None:
    template = Template(files("jhalak_training").joinpath(model, "card.md").read_text(encoding="utf-8"))
    (MODELS / f"{model}.md").write_text(template.substitute(figures), encoding="utf-8")


def megabytes(model: str) -> str:
    return f"{(MODELS / f'{model}.safetensors').stat().st_size / 1e6:.1f}"
