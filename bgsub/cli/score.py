"""Score masks, from bgsub or anything else, against ground truth."""

import argparse
import json
from dataclasses import asdict

from bgsub.cli.arguments import path
from bgsub.cli.console import DONE, say, say_table

FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("masks", type=path, metavar="MASKS", help="a folder of images, a video or a bgsub result")
    add("truth", type=path, metavar="TRUTH", help="a scene's folder or its groundtruth/")
    add("--json", action="store_true", help="print JSON, with the pixel counts too")


def execute(args: argparse.Namespace) -> int:
    from bgsub.jobs.score import score

    found = score(args.masks, args.truth)
    ratios = found.ratios()
    if args.json:
        print(json.dumps({"format": FORMAT, **ratios, **asdict(found)}, indent=2))
        return DONE
    row = [found.frames, *(f"{ratio:.4f}" for ratio in ratios.values())]
    say_table(["frames", "precision", "recall", "F-measure", "IoU"], [row])
    for note in found.notes:
        say(f"Note: {note}")
    return DONE
