"""Caption latency with no browsers and with many, in turns: python3 scripts/kiosk_load.py JHALAK [FLAGS...]

Each stand-in for a browser reads the event stream and asks for one picture after another, as the page does.
"""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from statistics import median

SAMPLES = Path(__file__).parent.parent / "samples"
BROWSERS, TURNS, CAPTIONS_A_TURN = 20, 6, 6


def make_film(path: Path) -> None:
    """640x480 at 30 frames a second, with a new subject in every clip."""
    command = ["ffmpeg", "-v", "error"]
    for name in ("astronaut", "cat"):
        command += ["-loop", "1", "-framerate", "30", "-t", "2", "-i", str(SAMPLES / f"{name}.jpg")]
    graph = "[0]scale=640:480,setsar=1[a];[1]scale=640:480,setsar=1[b];[a][b]concat"
    subprocess.check_call([*command, "-filter_complex", graph, "-pix_fmt", "yuv422p", str(path)])


def get(connection: http.client.HTTPConnection, path: str) -> http.client.HTTPResponse:
    connection.request("GET", path)
    return connection.getresponse()


def browse(address: str, path: str, leaving: threading.Event, received: list[int]) -> None:
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        stream = get(connection, path) if path == "/api/events" else None
        while not leaving.is_set():
            received.append(len(stream.readline() if stream else get(connection, path).read()))


def turn(jhalak: "subprocess.Popen[str]", address: str, browsers: int) -> tuple[list[float], int]:
    """Each caption's latency in milliseconds, and the pictures served."""
    leaving, latencies_ms = threading.Event(), []
    received: dict[str, list[int]] = {"/api/events": [], "/api/picture": []}
    threads = [
        threading.Thread(target=browse, args=[address, path, leaving, received[path]])
        for path in [*received] * browsers
    ]
    for thread in threads:
        thread.start()
    for _ in range(1 + CAPTIONS_A_TURN):
        next(line for line in jhalak.stdout or [] if json.loads(line)["type"] == "caption")
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            latencies_ms.append(
                1000 * json.load(get(connection, "/api/setup"))["readings"]["stages"]["latency"]["last_s"]
            )
    leaving.set()
    for thread in threads:
        thread.join()
    return latencies_ms[1:], sum(size > 0 for size in received["/api/picture"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_film(film := Path(folder, "film.y4m"))
        command = [sys.argv[1], "run", str(film), "--state-dir", folder, *sys.argv[2:]]
        command += "--loop --realtime --json --http 127.0.0.1:0".split()
        jhalak = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
        try:
            address = next(line for line in jhalak.stderr or [] if "http://" in line).split("/")[2]
            # Real browsers are on other machines.
            os.nice(19)
            turn(jhalak, address, 0)
            rounds = [[turn(jhalak, address, browsers) for browsers in (0, BROWSERS)] for _ in range(TURNS)]
        finally:
            jhalak.kill()
    alone_ms, watched_ms = (median(ms for turns in rounds for ms in turns[side][0]) for side in (0, 1))
    print(f"median latency: {alone_ms:.1f} ms alone, {watched_ms:.1f} ms with {BROWSERS} browsers", end=" ")
    print(f"({watched_ms / alone_ms - 1:+.1%}), who got {sum(turns[1][1] for turns in rounds)} pictures")


if __name__ == "__main__":
    main()
