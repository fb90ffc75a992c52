"""One command for each model, from data to the committed file and its card."""

import argparse
import logging
from pathlib import Path

import torch

from . import fixtures
from .captioner import build as captioner
from .detector import build as detector
from .folders import Folders
from .translator import build as translator

COMMANDS = {"detector": detector.build, "captioner": captioner.build, "translator": translator.build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=[*COMMANDS, "fixtures"])
    parser.add_argument("--data", type=Path, help="holds hindi/ and vision/records/")
    parser.add_argument("--repos", type=Path, default=Path(), help="holds a git clone at OWNER+NAME/repo")
    parser.add_argument("--work", type=Path, default=Path.home() / ".cache/jhalak-training", help="for checkpoints")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    if args.target == "fixtures":
        fixtures.write_all()
    elif args.data is None:
        parser.error(f"{args.target} needs --data")
    else:
        COMMANDS[args.target](Folders(args.data, args.repos, args.work))
