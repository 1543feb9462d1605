"""The time and memory of whole commands, from the start of the process to its end."""

import compileall
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import bgsub
from bgsub.io.sources import open_source
from bgsub.jobs.options import OUTPUTS
from measure import SAMPLES, Setup, print_table
from measure.clips import beginning, encode, stills_and_stack

HERE = Path(__file__).parent
OUT = object()  # Stands for an empty folder in a command.
FRAMES_HD, FRAMES_4K = 600, 100  # The most that are used of such clips.


@dataclass(frozen=True)
class Command:
    """Python's arguments, the cores to run on (0 for all), and whether numba's cache is empty."""

    arguments: Sequence[object]
    cores: int = 0
    cold: bool = False


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    written_mb: float


def speed(setup: Setup) -> None:
    def against_peers(name: str, frames: int | None) -> Iterator[list[str]]:
        for clip in _clip(setup, name, frames):
            ours, mog2, floor = _medians(
                setup,
                _run(clip),
                Command([setup.footage / "mog2_script.py", clip, OUT]),
                Command([HERE / "floor.py", clip, OUT]),
            )
            times = [f"{cost.seconds:.2f}" for cost in (ours, mog2, floor)]
            sizes = [f"{cost.written_mb:.1f}" for cost in (ours, mog2)]
            yield [name, _shape(clip), *times, f"{mog2.seconds / ours.seconds:.2f}×", *sizes]

    def alone() -> Iterator[list[str]]:
        sample = SAMPLES / "street.mp4"
        commands = {
            "`bgsub --help`": Command(["-m", "bgsub", "--help"]),
            "`bgsub run` on street.mp4": _run(sample),
            "the same with an empty numba cache": _run(sample, cold=True),
        }
        for name, command in commands.items():
            yield [name, f"{_medians(setup, command)[0].seconds:.2f}"]
        if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1:
            for clip in _clip(setup, "vtest.avi", None):
                one, two = _medians(setup, _run(clip, cores=1), _run(clip, cores=2))
                yield ["vtest.avi on one core", f"{one.seconds:.2f}"]
                yield ["on two cores", f"{two.seconds:.2f} ({one.seconds / two.seconds:.2f}×)"]

    _warm_up(setup)
    clips = {"vtest.avi": None, "traffic_camera.mp4": FRAMES_HD, "spider_video.mp4": FRAMES_HD}
    print_table(
        f"Seconds for the whole command, as the median of {setup.repeats} runs taken in turn. "
        "The floor decodes the clip and encodes three videos, with no model.",
        ["clip", "frames", "bgsub", "MOG2 script", "floor", "speed-up", "bgsub MB", "MOG2 MB"],
        (row for name, frames in clips.items() for row in against_peers(name, frames)),
    )
    print_table("Start-up and cores.", ["command", "seconds"], alone())


def moving(setup: Setup) -> None:
    def timed(scene: Path) -> list[str]:
        images = [frame.picture.array() for frame in open_source(scene / "input").frames()]
        images = (2 * [*images, *images[::-1]])[: setup.frames]
        clip = encode(images, setup.scratch / "moving.mp4", "veryfast")
        ours, mog2 = _medians(
            setup, _run(clip), Command([setup.footage / "mog2_script.py", clip, OUT])
        )
        rates = (f"{len(images) / each.seconds:.0f}" for each in (ours, mog2))
        return [scene.name, _shape(clip), *rates, f"{ours.peak_mb:.0f}"]

    def pan(frames: int) -> list[str]:
        coarse = np.random.default_rng(0).integers(0, 256, (60, frames // 2 + 120, 3), np.uint8)
        wall = cv2.resize(coarse, None, fx=8, fy=8)
        views = (wall[:, 4 * i : 4 * i + 854].copy() for i in range(frames))
        clip = encode(views, setup.scratch / "pan.mp4", "veryfast")
        cost = _cost(setup, _run(clip, "--write", "background,mask,side-by-side,plate"))
        return [_shape(clip), f"{frames / cost.seconds:.0f}", f"{cost.peak_mb:.0f}"]

    _warm_up(setup)
    print_table(
        "Frames a second for the whole command, on each clip played there and back twice.",
        ["clip", "frames", "bgsub", "MOG2 script", "bgsub's peak MB"],
        map(timed, setup.scenes_in("moving")),
    )
    print_table(
        "A pan of four pixels a frame along a made-up wall, with its panorama.",
        ["frames", "frames a second", "peak MB"],
        (pan(factor * (setup.frames or 300)) for factor in (1, 10)),
    )


def memory(setup: Setup) -> None:
    def row(name: str, clip: Path, cost: Cost) -> list[str]:
        return [name, _shape(clip), f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}"]

    def rows() -> Iterator[list[str]]:
        most = min(10_000, setup.frames or 10_000)
        for long in _clip(setup, "mouse_video.mp4", most):
            short = beginning(long, most // 10, setup.scratch)
            few, many = _cost(setup, _run(short)), _cost(setup, _run(long))
            yield row("mouse_video.mp4", short, few)
            yield row("mouse_video.mp4", long, many)
            ratios = many.seconds / few.seconds, many.peak_mb / few.peak_mb
            yield ["ratio", "10×", *(f"{ratio:.2f}×" for ratio in ratios)]
        for clip in _clip(setup, "spider_video.mp4", None):
            yield row("spider_video.mp4", clip, _cost(setup, _run(clip)))
            large = _upscaled(setup, clip, FRAMES_4K)
            yield row("the same, upscaled", large, _cost(setup, _run(large)))

    _warm_up(setup)
    print_table(
        "One `bgsub run` at the defaults. Memory is the peak resident set; a MB is 10⁶ bytes.",
        ["clip", "frames", "seconds", "peak MB"],
        rows(),
    )


def outputs(setup: Setup) -> None:
    clips = _sized_clips(setup)

    def row(name: str, commands: Iterable[Command | None]) -> list[str]:
        return [name, *(f"{_cost(setup, each).seconds:.1f}" if each else "" for each in commands)]

    def rows() -> Iterator[list[str]]:
        yield row("floor", (Command([HERE / "floor.py", clip, OUT]) for clip in clips))
        script = setup.footage / "mog2_script.py"
        yield row("MOG2 script", (Command([script, clip, OUT]) for clip in clips))
        yield row("`run`", map(_run, clips))
        for name in OUTPUTS:
            yield row(f"`--write {name}`", (_run(clip, "--write", name) for clip in clips))
            if name in ("stacks", "cutout"):
                yield row("its floor", (Command([HERE / "floor.py", c, OUT, name]) for c in clips))
        for method in "pca", "pcp":  # These hold every frame, so only the two smaller clips.
            commands = [_run(clip, "--method", method) for clip in clips[:2]]
            yield row(f"`--method {method}`", [*commands, *[None] * len(clips[2:])])
        yield row(
            "`compare`",
            (Command(["-m", "bgsub", "compare", c, "-o", OUT, "--quiet"]) for c in clips),
        )

    _warm_up(setup)
    print_table("Seconds for one whole command.", ["command", *map(_shape, clips)], rows())


def inputs(setup: Setup) -> None:
    def row(clip: Path) -> list[str]:
        with TemporaryDirectory(dir=setup.scratch) as folder:
            forms = clip, *stills_and_stack(clip, Path(folder))
            _cost(setup, _run(forms[1], "--end", "9"))  # RGB of this size has its own kernels.
            return [_shape(clip), *(f"{_cost(setup, _run(form)).seconds:.1f}" for form in forms)]

    print_table(
        "Seconds for `bgsub run` on the same frames in three forms.",
        ["frames", "video", "JPEG folder", "TIFF stack"],
        map(row, _sized_clips(setup)),
    )


def _sized_clips(setup: Setup) -> list[Path]:
    """Two seconds of a small clip, then 480p, 1080p and 4K."""
    lengths = {"car-detection.mp4": 25, "mouse_video.mp4": 600, "spider_video.mp4": 240}
    clips = [clip for name, frames in lengths.items() for clip in _clip(setup, name, frames)]
    return [
        *clips,
        *(_upscaled(setup, clip, 60) for clip in _clip(setup, "spider_video.mp4", None)),
    ]


def _upscaled(setup: Setup, clip: Path, count: int) -> Path:
    frames = open_source(clip, scale=2, end=count).frames()
    return encode((each.picture.array() for each in frames), setup.scratch / "4k.mp4", "veryfast")


def _run(clip: Path, *options: str, **how: int) -> Command:
    return Command(["-m", "bgsub", "run", clip, "-o", OUT, "--quiet", *options], **how)


def _warm_up(setup: Setup) -> None:
    """Fill numba's cache, and compile the modules as installing them does."""
    compileall.compile_dir(Path(bgsub.__file__).parent, quiet=1)
    for sample in SAMPLES.glob("*.mp4"):
        _cost(setup, _run(sample))


def _clip(setup: Setup, name: str, frames: int | None) -> Iterator[Path]:
    """The named clip, cut to this many frames or the setup's limit, unless it is left out."""
    limit = min(filter(None, (frames, setup.frames)), default=None)
    for clip in setup.chosen([setup.footage / "clips" / name]):
        yield beginning(clip, limit, setup.scratch)


def _shape(clip: Path) -> str:
    info = open_source(clip).info
    return f"{info.expected_frames} at {info.width}×{info.height}"


def _medians(setup: Setup, *commands: Command) -> list[Cost]:
    """The commands take turns, so that a slow spell of the machine falls on them all."""
    rounds = [[_cost(setup, command) for command in commands] for _ in range(setup.repeats)]
    return [
        Cost(median(cost.seconds for cost in costs), costs[0].peak_mb, costs[0].written_mb)
        for costs in zip(*rounds, strict=True)
    ]


def _cost(setup: Setup, command: Command) -> Cost:
    with (
        TemporaryDirectory(dir=setup.scratch) as out,
        TemporaryDirectory(dir=setup.scratch) as cache,
    ):
        arguments = [out if argument is OUT else str(argument) for argument in command.arguments]
        printed = subprocess.check_output(
            [sys.executable, HERE / "watch.py", str(command.cores), sys.executable, *arguments],
            env=os.environ | ({"NUMBA_CACHE_DIR": cache} if command.cold else {}),
        )
        seconds, peak = map(float, printed.split())
        written = sum(path.stat().st_size for path in Path(out).rglob("*.mp4"))
    return Cost(seconds, peak / 1e6, written / 1e6)
