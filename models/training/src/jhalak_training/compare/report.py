"""Times jhalak in turns with ONNX Runtime and SmolVLM2. A ratio is the peer's time over jhalak's."""

import argparse
import json
import logging
import multiprocessing
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from ..captioner.video import CLIP_FRAMES, CLIP_SECONDS
from . import llama_cpp, smolvlm
from .peer import Peer
from .runtime import Runtime
from .vision import FRAME_SIZE_PX, sample_photos

RUNS_A_TURN, VLM_FRAMES, PAN_PX = 7, 4, 4
RATIOS = ("detector", "slowfast", "r3", "translator", "pipeline")


class Times(NamedTuple):
    ours_ms: float
    peer_ms: float
    peer_inside_ms: float


def pan() -> list[np.ndarray]:
    width, height = FRAME_SIZE_PX
    photo = sample_photos((width + PAN_PX * CLIP_FRAMES, height))[0]
    return [photo[:, PAN_PX * step :][:, :width].copy() for step in range(CLIP_FRAMES)]


def take_turns(jhalak: Path, folder: Path, threads: int, turns: int) -> dict[str, Times]:
    frames, clip = [cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420) for frame in pan()], folder / "clip.y4m"
    header = f"YUV4MPEG2 W{FRAME_SIZE_PX[0]} H{FRAME_SIZE_PX[1]} F{CLIP_FRAMES}:{CLIP_SECONDS} C420\n"
    clip.write_bytes(header.encode() + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames))
    peer = Peer(Runtime(folder, threads))
    command = [
        jhalak,
        "bench",
        clip,
        "--json",
        "--captioner=r3",
        "--device=cpu",
        f"--threads={threads}",
        f"--runs={RUNS_A_TURN}",
    ]
    rounds: list[dict[str, Times]] = []
    for _ in range(turns):
        ours: dict[str, Any] = json.loads(subprocess.check_output(command))  # type: ignore[arg-type]
        peer.check(frames, ours)
        theirs = peer.time_stages(frames, RUNS_A_TURN)
        rounds.append({stage: Times(ours_ms, *theirs[stage]) for stage, ours_ms in ours["median_ms"]})
    return {stage: Times(*map(median, zip(*(r[stage] for r in rounds), strict=True))) for stage in rounds[0]}


def against_onnx_runtime(jhalak: Path, cores: int, turns: int) -> tuple[dict[str, float], float]:
    """The ratios at all cores, and our pipeline's milliseconds."""
    tables = {}
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)  # the quantizer's advice, for every graph
        Peer(Runtime(Path(folder)))
        for threads in sorted({1, cores}):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                tables[threads] = process.submit(take_turns, jhalak, Path(folder), threads, turns).result()
            print(f"{f'{threads} threads, ms':14} {'jhalak':>8} {'peer':>8} {'(in ORT)':>9} {'ratio':>6}")
            for stage, (ours_ms, peer_ms, inside_ms) in tables[threads].items():
                print(f"{stage:14} {ours_ms:8.2f} {peer_ms:8.2f} {inside_ms:9.2f} {peer_ms / ours_ms:6.2f}", flush=True)
    # A skilled user keeps a stage on one thread if more slow it down.
    ratios = {s: min(table[s].peer_ms for table in tables.values()) / tables[cores][s].ours_ms for s in RATIOS}
    return ratios, tables[cores]["pipeline"].ours_ms


def main() -> None:
    parser = argparse.ArgumentParser("scripts/compare", description=__doc__)
    parser.add_argument("--jhalak", type=Path, required=True, help="the binary")
    parser.add_argument("--json", action="store_true", help="end with a line of the ratios at all cores")
    parser.add_argument("--turns", type=int, default=9, choices=range(1, 100), metavar="N")
    args, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    try:
        ratios, pipeline_ms = against_onnx_runtime(args.jhalak, cores, args.turns)
    except ValueError as error:
        parser.exit(1, f"error: {error}\n")
    torch.set_num_threads(cores)
    pictures = [Image.fromarray(frame) for frame in pan()[:: CLIP_FRAMES // VLM_FRAMES]]
    vlm_ms = {"transformers, bf16": smolvlm.time_transformers(pictures)}
    if shutil.which(llama_cpp.SERVER):
        vlm_ms["llama.cpp"] = llama_cpp.time_ms(pictures)
    vlm_ms["jhalak"] = smolvlm.time_jhalak(args.jhalak, len(pictures))
    for name, time_ms in vlm_ms.items():
        print(f"SmolVLM2 on {len(pictures)} frames, {name}: {time_ms:.0f} ms, {time_ms / pipeline_ms:.0f} pipelines")
    ratios["pipeline_vs_vlm"] = vlm_ms["transformers, bf16"] / pipeline_ms
    if args.json:
        print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main()
