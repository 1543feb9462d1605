"""Separate videos, image folders and stacks into background and foreground."""

import argparse
from contextlib import closing
from pathlib import Path

from bgsub.cli.arguments import (
    add_finding,
    add_output,
    add_timing,
    add_tracking,
    add_tuning,
    add_write,
    path,
    positive,
    whole,
)
from bgsub.cli.console import Progress, exit_status, file_names, say, say_motion
from bgsub.engine.settings import METHODS
from bgsub.io.results import Result
from bgsub.jobs.options import DEFAULT_OUTPUTS, Options, parse_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("inputs", nargs="+", type=path, metavar="INPUT",
        help="a video, a TIFF or .npy stack, images or their folder, or a folder of videos")
    add_output(parser)
    add_write(parser)

    add = parser.add_argument_group("what to read").add_argument
    add("--gray", action="store_true", help="ignore colour")
    add("--scale", type=positive, metavar="F", help="resize first: 0.5 is half the width")
    add_timing(add)

    add = parser.add_argument_group("what counts as foreground").add_argument
    add("--method", choices=METHODS,
        help="rpca (default) takes any length; pcp is exact, for short clips; others are baselines")
    add_tuning(add)
    add_finding(add)
    add_tracking(parser)

    add = parser.add_argument_group("many inputs").add_argument
    add("-j", "--jobs", type=whole, metavar="N", help="inputs at once, sharing the cores")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster with shared storage")
    # fmt: on


def execute(args: argparse.Namespace) -> int:
    from bgsub.jobs.inputs import find_inputs, result_folders

    options = Options.among(vars(args))
    write = parse_outputs(args.write or DEFAULT_OUTPUTS)
    inputs = find_inputs(args.inputs)
    is_folder_of_videos = isinstance(inputs[0], Path) and inputs[0] not in args.inputs
    if len(inputs) > 1 or is_folder_of_videos or args.scheduler:
        from bgsub.cli.batch import execute_batch

        return execute_batch(args, inputs, options, write)

    from bgsub.jobs.run import run_into

    (folder,) = result_folders(inputs, args.output)
    with closing(Progress(quiet=args.quiet)) as progress:
        result = run_into(inputs[0], folder, options, write, args.overwrite, progress)
    if not args.quiet:
        _report(result)
    return exit_status(result.summary)


def _report(result: Result) -> None:
    summary, timings = result.summary, result.summary["timings"]
    say("{input}: {frames} frames, {width}x{height}, {duration:.1f} s".format_map(summary))
    say_motion(summary)
    names = file_names(summary)
    if result.up_to_date:
        say(f"{result.folder} is up to date: {names}")
    else:
        say("Done in {seconds:.1f} s ({frames_per_second:.0f} frames a second)".format_map(timings))
        say(f"Results in {result.folder}: {names or 'summary.json'}")
