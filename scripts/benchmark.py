"""Measure bgsub beside its peers, and print the figures as markdown.

FOOTAGE holds:
  scenes/NAME/     input/, groundtruth/ and temporalROI.txt, as in CDnet
  hard/NAME/       the same, for harder kinds of footage
  moving/NAME/     the same, from cameras that move
  peer_scores*.csv a row of other subtractors' F-measures for each scene
  clips/           vtest.avi, traffic_camera.mp4, spider_video.mp4 and mouse_video.mp4
  tracks/          reference tracks of vtest, mouse_video and spider_video, as in MOTChallenge
  mog2_script.py   the speed baseline, run as: mog2_script.py VIDEO OUTPUT_FOLDER
"""

import argparse
import platform
import re
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import psutil
from measure import SAMPLES, Setup, accuracy, calls, cost, tracking

import bgsub
from bgsub import threads

SECTIONS = {
    "quality": accuracy.quality,
    "robustness": accuracy.robustness,
    "cameras": accuracy.cameras,
    "ablation": accuracy.ablation,
    "methods": accuracy.methods,
    "background": accuracy.background,
    "spans": accuracy.spans,
    "tracking": tracking.tracking,
    "events": tracking.events,
    "speed": cost.speed,
    "moving": cost.moving,
    "memory": cost.memory,
    "subtractor": calls.subtractor,
    "outputs": cost.outputs,
    "inputs": cost.inputs,
    "calls": calls.entry_points,
}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "av"))
    return (
        f"{model[1] if model else platform.machine()}, {threads.budget()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}. "
        f"bgsub {bgsub.__version__}, Python {platform.python_version()}, {libraries}, "
        f"OpenCV {cv2.__version__}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("footage", type=Path, metavar="FOOTAGE")
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add("--only", default="", metavar="NAME,...", help="scenes, samples and clips, without suffix")
    add("--frames", type=int, metavar="N", help="cut the clips of speed and memory to N frames")
    add("--repeats", type=int, default=3, metavar="N", help="runs for each time (default: 3)")
    args = parser.parse_args()
    only = [name for name in args.only.split(",") if name]
    if not args.footage.is_dir():
        parser.error(f"{args.footage} is not a folder")
    paths = [*args.footage.glob("*/*"), *SAMPLES.glob("*.mp4")]
    for given, known in (args.sections, SECTIONS), (only, {path.stem for path in paths}):
        for name in set(given).difference(known):
            parser.error(f"{name} is none of {', '.join(sorted(known))}")

    print(hardware(), end="\n\n")
    with TemporaryDirectory() as scratch:
        setup = Setup(args.footage, Path(scratch), only, args.frames, args.repeats)
        for name in args.sections or SECTIONS:
            print(f"## {name.capitalize()}\n")
            SECTIONS[name](setup)


if __name__ == "__main__":
    main()
