"""Where training reads and writes."""

from dataclasses import dataclass
from pathlib import Path

TRAINING = Path(__file__).resolve().parents[2]
MODELS = TRAINING.parent
REPOSITORY = MODELS.parent


@dataclass(frozen=True)
class Folders:
    data: Path  # holds hindi/ and vision/records/
    repos: Path  # holds a git clone at OWNER+NAME/repo for each repository that the records name
    work: Path  # caches and checkpoints; a stopped command resumes from here
