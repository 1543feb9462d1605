"""Show and record a webcam or a stream, separated as it comes."""

import argparse
import json
import math
import os
import signal
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from bgsub.cli.arguments import (
    add_finding,
    add_output,
    add_tracking,
    add_write,
    not_negative,
    positive,
)
from bgsub.cli.console import Progress, exit_status, file_names, plural, say, say_motion
from bgsub.errors import InputError
from bgsub.io.camera.address import parse_address
from bgsub.io.results import Result
from bgsub.jobs.options import DEFAULT_OUTPUTS, Options, parse_outputs

if TYPE_CHECKING:
    from bgsub.jobs.live import Recording

_BEFORE = 2.0  # Seconds of a clip before its event. More show more of how it came about.
_PATIENCE = 3.0  # Seconds of waiting after which the user is told what for.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("camera", nargs="?", default="0", metavar="CAMERA",
        help="an index (default: 0), a device, a stream's URL, a pipe, or a video to play")
    add_output(parser, overwrite=False)
    add("--seconds", type=positive, default=math.inf, metavar="N",
        help="stop after this long (default: at Ctrl-C, or Q in the window)")
    add("--no-preview", action="store_true", help="open no window")
    add_write(parser)
    add("--scale", type=positive, metavar="F",
        help="resize first: 0.5 is half the width. Regions and areas are then in the new pixels")
    add("--timeout", type=positive, default=5.0, metavar="SECONDS",
        help="the silence after which a stream counts as stalled (default: 5)")

    add = parser.add_argument_group("events").add_argument
    add("--json", action="store_true",
        help="print each start and end as a line of JSON, and nothing else")
    add("--events-only", action="store_true",
        help="keep the events' clips, and no raw clip or default videos")
    add("--before", type=not_negative, metavar="SECONDS",
        help=f"write clips, from at least this long before each event (default: {_BEFORE:g})")

    add = parser.add_argument_group("what counts as foreground").add_argument
    add("--countdown", type=positive, metavar="SECONDS",
        help="wait this long while you step out of view, then learn the empty room")
    add("--hold", type=positive, metavar="SECONDS",
        help="how long something that stops stays foreground (default: 60, or for ever once "
             "the empty room is known)")
    add_finding(add)
    add_tracking(parser)
    # fmt: on


def execute(args: argparse.Namespace) -> int:
    address, options = parse_address(args.camera), Options.among(vars(args))
    quiet = args.quiet or args.json
    if args.countdown and args.reference:
        raise InputError("--countdown and --reference both give the empty room; choose one")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # We say why a camera fails to open.
    from bgsub.io.camera.camera import Camera, connect
    from bgsub.jobs.live import Recording, warm_up
    from bgsub.jobs.outputs import RAW

    write = parse_outputs(args.write or ())
    if args.events_only or args.before is not None:
        write += ("clips",)
    if not args.events_only:
        write += (RAW, *(DEFAULT_OUTPUTS if args.write is None else ()))

    with ExitStack() as cleanup:
        progress = cleanup.enter_context(closing(Progress(quiet=args.quiet)))
        link = connect(address, args.timeout)
        with _if_slow(progress, "getting ready; the first start takes longest, since it compiles"):
            warm_up()  # Before a stream is read, or it would pile up meanwhile.
        with _if_slow(progress, f"{address.name}: waiting for the first frame"):
            camera = Camera(
                link, address.name, seconds=args.seconds, scale=options.scale,
                timeout=args.timeout, warn=progress.warn,
            )  # fmt: skip
        cleanup.callback(camera.close)
        warm_up(*camera.full_size)
        cleanup.enter_context(_on_signals(camera.stop))
        recording = Recording(camera, args.output, address.label, options, args.hold)
        if args.countdown:
            recording.relearn(args.countdown)
        tell, (width, height) = progress.notice if quiet else say, camera.full_size
        tell(f"Recording {address.name}, {width}x{height}, to {recording.folder}; Ctrl-C ends it")
        thread = cleanup.enter_context(ThreadPoolExecutor(1, "bgsub-live"))
        cleanup.callback(camera.stop)
        before = _BEFORE if args.before is None else args.before
        listener = partial(_say_event, args, progress)
        job = thread.submit(recording.record, write, before, progress, listener)
        if not args.no_preview:
            _preview(recording, job.done, progress)
        while not job.done():  # On Windows, a wait without an end holds Ctrl-C back.
            wait([job], 0.2)
    result = job.result()
    if not quiet:
        _report(result)
    return exit_status(result.summary)


def _say_event(args: argparse.Namespace, progress: Progress, event: dict[str, Any]) -> None:
    progress.close()  # The bar comes back under the line.
    if args.json:
        say(json.dumps(event))
    elif not args.quiet and event["event"] == "start":
        say("Event {number} started at {start:.1f} s, {time_of_day}".format_map(event))
    elif not args.quiet:
        clip = f": {event['clip']}" if event["clip"] else ""
        say("Event {number} ended at {end:.1f} s".format_map(event) + clip)


def _preview(recording: "Recording", is_over: Callable[[], bool], progress: Progress) -> None:
    """The window has the main thread, as macOS demands, and can't hold the recording up."""
    try:
        import tkinter
    except ImportError:
        return progress.notice("this Python has no Tk (python3-tk); recording without a window")
    from bgsub.cli.window import Window

    try:
        root = tkinter.Tk(className="bgsub")
    except tkinter.TclError:
        return progress.notice("no display; recording without a window")
    return Window(root, recording, is_over).run()


@contextmanager
def _if_slow(progress: Progress, message: str) -> Generator[None, None, None]:
    timer = threading.Timer(_PATIENCE, progress.notice, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Generator[None, None, None]:
    """Ctrl-C, a polite kill and a closed terminal all end the recording in good order."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: stop()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _report(result: Result) -> None:
    summary = result.summary
    outages = f", {plural(len(summary['outages']), 'outage')}" if summary["outages"] else ""
    say(
        f"{summary['input']}: {plural(summary['frames'], 'frame')} in {summary['duration']:.1f} s "
        f"({summary['timings']['frames_per_second']:.1f} a second), "
        f"{summary['dropped']} dropped{outages}"
    )
    say_motion(summary)
    say(f"Results in {result.folder}: {file_names(summary)}")
