"""Compare Robust PCA with PCA on one clip, in a report and a video."""

import argparse
from contextlib import closing

from bgsub.cli.arguments import add_output, add_timing, add_tuning, checked, path, positive
from bgsub.cli.console import Progress, exit_status, say, say_table
from bgsub.engine.settings import METHODS
from bgsub.io.results import Result
from bgsub.jobs.options import DEFAULT_METHODS, parse_methods


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("input", type=path, metavar="INPUT",
        help="a video, a TIFF or .npy stack, or a folder of images")
    add_output(parser)
    add("--truth", type=path, metavar="FOLDER",
        help="a scene's folder or its groundtruth/: adds scores, curves and error maps")
    add("--methods", type=checked(parse_methods), action="append", metavar="NAME,...",
        help=f"any of {', '.join(METHODS)} (default: {','.join(DEFAULT_METHODS)})")
    add_tuning(add)

    add = parser.add_argument_group("what to read").add_argument
    add("--gray", action="store_true", help="give rpca gray frames, as the other methods have")
    add("--scale", type=positive, metavar="F",
        help="resize first: 0.5 is half the width (default: as large as pcp allows)")
    add_timing(add)
    # fmt: on


def execute(args: argparse.Namespace) -> int:
    from bgsub.jobs.compare import compare

    names = "truth", "rank", "lam", "gray", "scale", "fps", "start", "end", "overwrite"
    options = {name: getattr(args, name) for name in names}
    with closing(Progress(quiet=args.quiet)) as progress:
        methods = args.methods or DEFAULT_METHODS
        result = compare(args.input, args.output, methods=methods, observer=progress, **options)
    if not args.quiet:
        _report(result)
    return exit_status(result.summary, f"{args.input}: ")


def _report(result: Result) -> None:
    from bgsub.io.report.verdict import model_table, reduction, score_table

    facts = result.summary
    say("{input}: {frames} frames, {width}x{height}".format_map(facts))
    if note := reduction(facts):
        say(note)
    for table in [score_table, model_table] if facts["truth"] else [model_table]:
        say("")
        say_table(*table(facts))
    say("")
    say(facts["verdict"])
    done = "Done in {seconds:.1f} s".format_map(facts["timings"])
    status = f"{result.folder} is up to date" if result.up_to_date else done
    say(f"{status}. Open {result.folder / 'report.html'}")
