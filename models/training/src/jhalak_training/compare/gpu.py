"""Runs `jhalak bench --device cuda --check`, and times PyTorch on the same sizes. A ratio is its time over jhalak's."""

import argparse
import json
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch
from transformers import SmolVLMConfig, SmolVLMForConditionalGeneration

from ..captioner.r3 import OBJECT_MEASURES, R3, R3Config, Scene
from ..captioner.slowfast import SlowFast, SlowFastConfig
from ..detector.model import Detr, DetrConfig
from ..folders import REPOSITORY
from ..translator.model import Translator, TranslatorConfig

MODELS = REPOSITORY / "models"
SIZES = tomllib.loads((MODELS / "configs/check.toml").read_text(encoding="utf-8"))
CAPTIONER = tomllib.loads((MODELS / "configs/captioner.toml").read_text(encoding="utf-8"))
DETECTOR_INPUT_PX = (288, 384)
WARM_UP_RUNS = 3

Work = Callable[[], object]


def detector() -> Work:
    config = json.loads((MODELS / "detector.json").read_text(encoding="utf-8"))["config"]
    model, pixels = Detr(DetrConfig(**config)).eval(), torch.randn(*DETECTOR_INPUT_PX, 3)
    return lambda: model(pixels)[0].cpu()


def slowfast() -> Work:
    config = SlowFastConfig(**CAPTIONER["slowfast"])
    model, pixels = SlowFast(config).eval(), torch.randn(1, config.frames, config.side_px, config.side_px, 3)
    return lambda: model(pixels).cpu()


def decoding(encode: Callable[[], tuple[torch.Tensor, ...]], decode: Callable[..., torch.Tensor], rows: int) -> Work:
    """The twins have no cache, so each step reads all the words so far. At this length a GPU hardly notices."""
    words = torch.ones(rows, SIZES["decoding_steps"], dtype=torch.long)

    def work() -> object:
        memory = [part.expand(rows, *part.shape[1:]) for part in encode()]
        return [decode(words[:, : step + 1], *memory)[:, -1].cpu() for step in range(words.shape[1])]

    return work


def r3() -> Work:
    config, grid = R3Config(**CAPTIONER["r3"]), torch.as_tensor(slowfast()()).to(torch.get_default_device())
    model, classes = R3(config, grid.shape[-1], SIZES["caption_words"]).eval(), torch.ones(1, 1, dtype=torch.long)
    scene = Scene(
        grid, classes, torch.rand(1, 1, OBJECT_MEASURES), torch.rand(1, 1, config.appearance_width), classes > 0
    )
    return decoding(lambda: model.encode(scene), model.decode, SIZES["caption_hypotheses"])


def translator() -> Work:
    model = Translator(TranslatorConfig(**SIZES["translator"])).eval()
    source, rows = torch.ones(1, SIZES["source_tokens"], dtype=torch.long), SIZES["translation_hypotheses"]
    return decoding(
        lambda: model.encode(source), lambda *inputs: model.target_words(model.decode(*inputs)[:, -1:]), rows
    )


def smolvlm() -> Any:  # noqa: ANN401
    sizes = SIZES["smolvlm"] | {"text_config": SIZES["smolvlm"]["text_config"] | {"model_type": "llama"}}
    return SmolVLMForConditionalGeneration(SmolVLMConfig(**sizes | {"pad_token_id": 0})).eval()


def smolvlm_tower() -> Work:
    model, side_px = smolvlm().model, SIZES["smolvlm"]["vision_config"]["image_size"]
    pixels = torch.randn(1, 3, side_px, side_px)
    return lambda: model.connector(model.vision_model(pixels).last_hidden_state).cpu()


def smolvlm_text() -> Work:
    model, prompt = smolvlm(), torch.ones(1, SIZES["prompt_tokens"], dtype=torch.long)

    def work() -> None:
        ids, cache = prompt, None
        for _ in range(SIZES["decoding_steps"]):
            output = model.model.text_model(ids, past_key_values=cache, use_cache=True)
            model.lm_head(output.last_hidden_state[:, -1]).cpu()
            ids, cache = prompt[:, :1], output.past_key_values

    return work


STAGES = {build.__name__: build for build in (detector, slowfast, r3, translator, smolvlm_tower, smolvlm_text)}


def time_ms(stage: str, device: str, runs: int) -> float:
    """Each result is brought back to the CPU, as jhalak's are, which also waits for the GPU."""
    with torch.device(device), torch.no_grad():
        work, times_s = STAGES[stage](), []
        with torch.autocast(device, torch.float16, enabled=device == "cuda"):
            for _ in range(WARM_UP_RUNS + runs):
                began = time.perf_counter()
                work()
                times_s.append(time.perf_counter() - began)
    return 1000 * median(times_s[WARM_UP_RUNS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jhalak", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--peer-device", default="cuda", help="cpu tries this script out where there is no GPU")
    args = parser.parse_args()
    command = [args.jhalak, "bench", "--device=cuda", "--check", "--json", f"--runs={args.runs}"]
    check = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    report = json.loads(check.stdout or sys.exit(check.returncode))
    print(
        f"{report['gpu']}\n{'stage':14} {'error':>8} {'jhalak ms':>10} {'PyTorch ms':>11} {'ratio':>6}  left on the CPU"
    )
    for stage in report["stages"]:
        name, ours_ms, peer_ms = stage["stage"], stage["gpu_ms"], time_ms(stage["stage"], args.peer_device, args.runs)
        error, fallbacks = float("nan" if stage["error"] is None else stage["error"]), ", ".join(stage["fallbacks"])
        print(
            f"{name:14} {error:8.3%} {ours_ms:10.1f} {peer_ms:11.1f} {peer_ms / ours_ms:6.2f}  {fallbacks or 'nothing'}"
        )
    sys.exit(check.returncode)


if __name__ == "__main__":
    main()
