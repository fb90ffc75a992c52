"""Captions ever-changing pictures while the broker restarts, the serial reader stalls and a browser uses the API."""

import argparse
import json
import os
import random
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import tty
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import IO, NamedTuple

SAMPLES = Path(__file__).parent.parent / "samples"
WIDTH_PX, HEIGHT_PX, PANS = 384, 160, 64
# The broker is down, and the serial reader stalled, for one stretch in three.
STRETCH_CAPTIONS = 250
WARM_UP_SHARE, MOST_GROWTH = 0.2, 0.05
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Usage(NamedTuple):
    memory_mb: float
    threads: float
    descriptors: float

    @classmethod
    def of(cls, pid: int) -> "Usage":
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return cls(int(status["VmRSS"].split()[0]) / 1000, int(status["Threads"]), len(os.listdir(f"/proc/{pid}/fd")))

    @classmethod
    def typical(cls, readings: list["Usage"]) -> "Usage":
        return cls(*(median(column) for column in zip(*readings, strict=True)))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def pans(photo: Path) -> list[bytes]:
    crop = f"scale=448:-2,crop={WIDTH_PX}:{HEIGHT_PX}:n:n"
    command = ["ffmpeg", "-v", "error", "-loop", "1", "-i", str(photo), "-vf", crop, "-frames:v", str(PANS)]
    raw, size = (
        subprocess.check_output([*command, "-pix_fmt", "yuv420p", "-f", "rawvideo", "-"]),
        WIDTH_PX * HEIGHT_PX * 3 // 2,
    )
    return [raw[start : start + size] for start in range(0, len(raw), size)]


def film(pipe: IO[bytes]) -> None:
    """One frame for each clip, from each photo in turn."""
    photos = [pans(photo) for photo in sorted(SAMPLES.glob("*.jpg"))]
    try:
        pipe.write(f"YUV4MPEG2 W{WIDTH_PX} H{HEIGHT_PX} F1:2 C420\n".encode())
        while True:
            pipe.writelines(b"FRAME\n" + random.choice(frames) for frames in photos)
    except BrokenPipeError:
        pass


def captions(pipe: IO[bytes]) -> Iterator[str]:
    return (event["en"] for event in map(json.loads, pipe) if event["type"] == "caption")


def visit(address: str, sentence: str) -> None:
    question = {"en": f"{sentence} Gate {random.randrange(999)} opens at {random.randrange(1, 12)}:30."}
    LOCAL.open(f"http://{address}/api/translate", json.dumps(question).encode()).read()
    LOCAL.open(f"http://{address}/api/picture").read()
    with LOCAL.open(f"http://{address}/api/events") as stream:
        stream.readline()


def soak(jhalak: str, count: int, flags: list[str], state: str) -> list[Usage]:
    (display, port), address, broker_port = os.openpty(), f"127.0.0.1:{free_port()}", free_port()
    tty.setraw(port)
    mosquitto = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", str(broker_port)]
    outputs = f"--mqtt mqtt://127.0.0.1:{broker_port} --http {address} --serial {os.ttyname(port)}"
    command = [jhalak, "run", "-", "--json", "--state-dir", state, *outputs.split(), *flags]
    command += ["--serial-format", "framed", "--serial-width", "128"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    threading.Thread(target=film, args=[process.stdin], daemon=True).start()
    broker, readings = None, []
    try:
        for number, sentence in zip(range(count), captions(process.stdout), strict=False):
            is_outage = number // STRETCH_CAPTIONS % 3 == 1
            if broker and is_outage:
                broker.kill()
                broker.wait()
            broker = None if is_outage else broker or subprocess.Popen(mosquitto, stderr=subprocess.DEVNULL)
            while not is_outage and select.select([display], [], [], 0.001)[0]:
                os.read(display, 1 << 16)
            readings.append(Usage.of(process.pid))
            if number % 20 == 0:
                visit(address, sentence)
            if number % 1000 == 0:
                print(f"{number} captions: {readings[-1]}", flush=True)
    finally:
        for running in filter(None, [process, broker]):
            running.kill()
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `jhalak run`.")
    parser.add_argument("jhalak")
    parser.add_argument("--captions", type=int, default=10_000)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as state:
        readings = soak(args.jhalak, args.captions, flags, state)
    if len(readings) < args.captions:
        sys.exit(f"jhalak stopped after {len(readings)} captions")
    # Each spans a whole round of stretches.
    warm, span = int(WARM_UP_SHARE * len(readings)), 3 * STRETCH_CAPTIONS
    early, late = Usage.typical(readings[warm : warm + span]), Usage.typical(readings[-span:])
    print(f"after warm-up: {early}\nat the end:    {late}")
    if any(after > before * (1 + MOST_GROWTH) for before, after in zip(early, late, strict=True)):
        sys.exit("something is leaking")


if __name__ == "__main__":
    main()
