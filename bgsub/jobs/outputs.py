"""Feed one input's separations to the outputs that --write names."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from bgsub.analysis.events import Event, EventFinder
from bgsub.engine.observer import NoticeLog, Observer
from bgsub.frames import Mask, Picture, Separation, VideoInfo
from bgsub.io import video
from bgsub.io.outputs import Output
from bgsub.io.outputs.clips import write_clips
from bgsub.io.outputs.measurements import Motion, Objects, write_events
from bgsub.io.outputs.stills import MaskImages, PlateImage, RegionPreview
from bgsub.io.outputs.videos import Video
from bgsub.io.results import Summary
from bgsub.io.sources import Footage, open_source
from bgsub.jobs.options import OUTPUTS, Options
from bgsub.jobs.separate import Input
from bgsub.render.display import Display
from bgsub.render.renderer import Renderer

T = TypeVar("T")

RAW = "raw.mp4"  # A camera's own frames.


class Filmed(Protocol):
    """Footage or a camera. The last two are known once its frames have been read."""

    info: VideoInfo
    full_size: tuple[int, int]
    duration: float | None
    damage: str | None


@dataclass
class OutputWriter:
    """Writes one input's files into `folder`. `footage` is `source`, opened by `options`."""

    source: Input
    footage: Filmed
    options: Options
    watched: Mask | None
    folder: Path

    def write(
        self, separations: Generator[Separation, None, None], names: Collection[str], log: NoticeLog
    ) -> Summary:
        """Write the named outputs, and say what was found."""
        footage, options = self.footage, self.options
        finder = EventFinder(min_length=options.min_event, merge_gap=options.merge_gap)
        motion = Motion(finder, footage.full_size)
        with ExitStack() as cleanup:
            opened = (output for name in names for output in self._open(name))
            outputs = [motion, *(cleanup.enter_context(closing(output)) for output in opened)]
            cleanup.enter_context(closing(separations))
            for separation in counted(separations, "separating", footage.info.expected_frames, log):
                for output in outputs:
                    output.write(separation)
            for output in outputs:
                output.finish(motion.start + (footage.duration or 0))

        if "events" in names:
            write_events(self.path("events"), motion.events)
        if "clips" in names:
            self._write_clips(motion.events, log)
        return {
            "input": footage.info.name,
            "frames": motion.frames,
            "first_frame": motion.first_frame,
            "width": footage.info.width,
            "height": footage.info.height,
            "input_width": footage.full_size[0],
            "input_height": footage.full_size[1],
            "fps": round(footage.info.fps, 6),
            "fps_assumed": footage.info.fps_assumed,
            "duration": round(footage.duration or 0, 6),
            "complete": footage.damage is None,
            "damage": footage.damage,
            "frames_with_motion": motion.frames_with_motion,
            "events": len(motion.events),
            "notices": log.notices,
        }

    def path(self, name: str) -> Path:
        """Where an output goes."""
        return self.folder / (name if name == RAW else OUTPUTS[name][0])

    @cached_property
    def display(self) -> Display:
        """Fitted only if a picture is wanted, since that can take a pass over the footage."""
        return Display.fit(self.footage) if isinstance(self.footage, Footage) else Display()

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.display)

    def _open(self, name: str) -> Iterator[Output]:
        """What takes in the frames for a name. Events and clips need only what `Motion` finds."""
        path, fps, size = self.path(name), self.footage.info.fps, self.footage.full_size

        def film(render: Callable[[Separation], Picture], encoding: video.Encoding) -> Video:
            live = not isinstance(self.footage, Footage)
            return Video(video.VideoWriter(path, fps, encoding, survive_kill=live), render)

        match name:
            case "raw.mp4":
                yield film(self._renderer.frame, video.FOOTAGE)
            case "background":
                yield film(self._renderer.background, video.STEADY)
            case "mask":
                yield film(Renderer.mask, video.BINARY)
            case "side-by-side":
                yield film(self._renderer.side_by_side, video.FOOTAGE)
            case "foreground":
                yield film(self._renderer.foreground, video.FOOTAGE)
            case "overlay":
                yield film(self._renderer.overlay, video.FOOTAGE)
            case "cutout":
                yield film(self._renderer.cutout, video.WITH_ALPHA)
            case "masks":
                yield MaskImages(path)
            case "plate" if self.options.scale == 1:
                yield PlateImage(path, self.display)
            case "objects":
                yield Objects(path, size)
            case "regions":
                yield RegionPreview(path, self.display, self.watched, size)
            case "stacks":
                from bgsub.io.outputs.stacks import Stack  # tifffile is slow to import.

                for file in OUTPUTS[name]:
                    yield Stack(self.folder / file, Path(file).stem, fps)

    def _write_clips(self, events: Sequence[Event], observer: Observer) -> None:
        start, end, fps = self.options.start, self.options.end, self.options.fps
        original = open_source(self.source, fps=fps, start=start, end=end, still_ok=True)
        with closing(original.frames()) as frames:
            write_clips(
                self.path("clips"),
                events,
                counted(frames, "cutting clips", original.info.expected_frames, observer),
                fps=original.info.fps,
                display=self.display,
                sound=original.paths[0] if len(original.paths) == 1 and not fps else None,
            )


def counted(items: Iterable[T], stage: str, total: int | None, observer: Observer) -> Iterator[T]:
    """The items, each reported as progress."""
    for done, item in enumerate(items, 1):
        yield item
        observer.progress(stage, done, total)
