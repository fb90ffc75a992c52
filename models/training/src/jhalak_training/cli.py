"""One command for each model, from data to the committed file and its card; and the checks against PyTorch."""

import argparse
import logging
from pathlib import Path

import torch

from . import compare_smolvlm, fixtures
from .captioner import build as captioner
from .detector import build as detector
from .folders import Folders
from .translator import build as translator

COMMANDS = {"detector": detector.build, "captioner": captioner.build, "translator": translator.build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=[*COMMANDS, "fixtures", "smolvlm-words", "smolvlm-times"])
    parser.add_argument("--data", type=Path, help="holds hindi/ and vision/records/")
    parser.add_argument("--repos", type=Path, default=Path(), help="holds a git clone at OWNER+NAME/repo")
    parser.add_argument("--work", type=Path, default=Path.home() / ".cache/jhalak-training", help="for checkpoints")
    parser.add_argument("--jhalak", type=Path, default=Path("jhalak"), help="the binary to compare with transformers")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    if args.target == "fixtures":
        fixtures.write_all()
    elif args.target == "smolvlm-words":
        if not compare_smolvlm.compare_words(args.jhalak):
            parser.exit(1, "the sentences differ\n")
    elif args.target == "smolvlm-times":
        compare_smolvlm.compare_times(args.jhalak, runs=3)
    elif args.data is None:
        parser.error(f"{args.target} needs --data")
    else:
        COMMANDS[args.target](Folders(args.data, args.repos, args.work))
