"""Time `bgsub run --write events` beside DVR-Scan's scan-only mode and decoding alone.

DVR-Scan brings another build of OpenCV, so it needs an environment of its own:

    python -m venv dvr && dvr/bin/pip install dvr-scan
    python scripts/benchmark_events.py --dvr-scan dvr/bin/dvr-scan VIDEO...
"""

import argparse
import math
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measure import SAMPLES, print_table

from bgsub.io.sources import open_source

DECODE = """
import sys, av
with av.open(sys.argv[1]) as file:
    file.streams.video[0].codec_context.thread_type = "AUTO"
    for _ in file.decode(video=0):
        pass
"""


def seconds(*command: object) -> float:
    """From the start of the process to its end, in an empty folder."""
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - began


def events_only(video: Path) -> float:
    return seconds(sys.executable, "-m", "bgsub", "run", video, "--write", "events")


def row(video: Path, dvr_scan: Path | None, repeats: int) -> list[str]:
    rounds = [
        (
            events_only(video),
            seconds(dvr_scan.absolute(), "--input", video, "--scan-only") if dvr_scan else math.nan,
            seconds(sys.executable, "-c", DECODE, video),
        )
        for _ in range(repeats)
    ]
    ours, theirs, decoding = map(median, zip(*rounds, strict=True))
    info = open_source(video).info
    return [
        video.name,
        f"{info.expected_frames} at {info.width}×{info.height}",
        *(f"{value:.2f}" for value in (ours, theirs, decoding)),
        f"{theirs / ours:.2f}×",
        f"{ours / decoding:.2f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO")
    parser.add_argument("--dvr-scan", type=Path, help="the path of its command, if it is to run")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    events_only(SAMPLES / "street.mp4")  # Fills numba's cache.
    print_table(
        f"Seconds to find the events, as the median of {args.repeats} runs taken in turn.",
        ["clip", "frames", "bgsub", "DVR-Scan", "decoding", "speed-up", "time ÷ decoding"],
        (row(video.absolute(), args.dvr_scan, args.repeats) for video in args.videos),
    )


if __name__ == "__main__":
    main()
