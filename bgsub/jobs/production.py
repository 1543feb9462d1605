"""Feed one input's separations to the outputs that --write names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Protocol, TypeVar

from bgsub.analysis.events import Event, EventFinder
from bgsub.engine.observer import Observer
from bgsub.frames import Frame, Mask, Picture, Separation, Source, VideoInfo
from bgsub.io import video
from bgsub.io.outputs import Output
from bgsub.io.outputs.clips import write_clips
from bgsub.io.outputs.measurements import Motion, Objects, write_events
from bgsub.io.outputs.stills import MaskImages, Plate, RegionPreview
from bgsub.io.outputs.videos import Video
from bgsub.io.results import Summary
from bgsub.io.sources import Footage, open_source
from bgsub.jobs.notebook import Notebook
from bgsub.jobs.options import OUTPUTS, Options
from bgsub.jobs.separate import Input, open_footage, separations
from bgsub.render.display import Display
from bgsub.render.views import Views

T = TypeVar("T")

PLATE_FRAMES = 200  # Under --scale, the full-size plate is fitted on about this many.


class Filmed(Protocol):
    """Footage or a camera. The last two are known once its frames have been read."""

    info: VideoInfo
    full_size: tuple[int, int]
    duration: float | None
    damage: str | None


@dataclass
class Production(ABC):
    """Writes one input's files into `folder`. `footage` is `source`, opened by `options`."""

    source: Input
    footage: Filmed
    options: Options
    watched: Mask | None
    folder: Path
    survive_kill: ClassVar[bool] = False

    def write(self, names: Collection[str], observer: Observer) -> Summary:
        """Write the named outputs, and say what was found."""
        footage, options, notes = self.footage, self.options, Notebook(observer)
        finder = EventFinder(min_length=options.min_event, merge_gap=options.merge_gap)
        motion = Motion(finder, footage.full_size)
        with ExitStack() as cleanup:
            opened = (output for name in names for output in self._open(name))
            outputs = [motion, *(cleanup.enter_context(closing(output)) for output in opened)]
            stream = cleanup.enter_context(closing(self._separations(notes)))
            for separation in _counted(
                stream, "separating", footage.info.expected_frames, observer
            ):
                for output in outputs:
                    output.write(separation)
            for output in outputs:
                output.finish(motion.start + (footage.duration or 0))

        if "events" in names:
            write_events(self._path("events"), motion.events)
        if "clips" in names:
            self._write_clips(motion.events, observer)
        if "plate" in names and options.scale != 1:
            self._write_full_size_plate(motion.frames, observer)
        return {
            "input": footage.info.name,
            "frames": motion.frames,
            "first_frame": motion.first_frame,
            "width": footage.info.width,
            "height": footage.info.height,
            "input_width": footage.full_size[0],
            "input_height": footage.full_size[1],
            "fps": round(footage.info.fps, 6),
            "duration": round(footage.duration or 0, 6),
            "complete": footage.damage is None,
            "damage": footage.damage,
            "frames_with_motion": motion.frames_with_motion,
            "events": len(motion.events),
            "notices": notes.notices,
        }

    def _open(self, name: str) -> Iterator[Output]:
        """What takes in the frames for a name. Events and clips need only what `Motion` finds."""
        path, fps, size = self._path(name), self.footage.info.fps, self.footage.full_size

        def film(view: Callable[[Separation], Picture], encoding: video.Encoding) -> Video:
            writer = video.VideoWriter(path, fps, encoding, survive_kill=self.survive_kill)
            return Video(writer, view)

        match name:
            case "background":
                yield film(self._views.background, video.STEADY)
            case "mask":
                yield film(Views.mask, video.BINARY)
            case "side-by-side":
                yield film(self._views.side_by_side, video.FOOTAGE)
            case "foreground":
                yield film(self._views.foreground, video.FOOTAGE)
            case "overlay":
                yield film(self._views.overlay, video.FOOTAGE)
            case "cutout":
                yield film(self._views.cutout, video.WITH_ALPHA)
            case "masks":
                yield MaskImages(path)
            case "plate" if self.options.scale == 1:
                yield Plate(path, self._display)
            case "objects":
                yield Objects(path, size)
            case "regions":
                yield RegionPreview(path, self._display, self.watched, size)
            case "stacks":
                from bgsub.io.outputs.stacks import Stack  # tifffile is slow to import.

                for file in OUTPUTS[name]:
                    yield Stack(self.folder / file, Path(file).stem, fps)

    def _write_clips(self, events: Sequence[Event], observer: Observer) -> None:
        start, end = self.options.start, self.options.end
        original = open_source(self.source, start=start, end=end, still_ok=True)
        with closing(original.frames()) as frames:
            write_clips(
                self._path("clips"),
                events,
                _counted(frames, "cutting clips", original.info.expected_frames, observer),
                fps=original.info.fps,
                display=self._display,
                sound=original.paths[0] if len(original.paths) == 1 else None,
            )

    def _write_full_size_plate(self, frames: int, observer: Observer) -> None:
        # The other methods hold every frame, which is why they are run at a smaller scale.
        options = replace(self.options, scale=1, method="rpca")
        thinned = _Thinned(open_footage(self.source, options), max(1, frames // PLATE_FRAMES))
        plate = Plate(self._path("plate"), self._display)
        with closing(separations(thinned, options, None, Observer())) as stream:
            for separation in _counted(stream, "plate", thinned.info.expected_frames, observer):
                plate.write(separation)
        plate.finish(separation.time)

    @abstractmethod
    def _separations(self, observer: Observer) -> Generator[Separation, None, None]:
        """Run the engine."""

    @cached_property
    def _display(self) -> Display:
        """For 8-bit pictures."""
        return Display()

    @cached_property
    def _views(self) -> Views:
        return Views(self._display)

    def _path(self, name: str) -> Path:
        return self.folder / OUTPUTS[name][0]


class Offline(Production):
    """The files of footage that can be read more than once."""

    footage: Footage

    def _separations(self, observer: Observer) -> Generator[Separation, None, None]:
        return separations(self.footage, self.options, self.watched, observer)

    @cached_property
    def _display(self) -> Display:
        """Fitted only if a picture is wanted, since that can take a pass over the footage."""
        return Display.fit(self.footage)


@dataclass(frozen=True)
class _Thinned:
    """Every `step`-th frame of a source, as a source."""

    source: Source
    step: int

    @property
    def info(self) -> VideoInfo:
        info = self.source.info
        expected = info.expected_frames and -(-info.expected_frames // self.step)
        return replace(info, fps=info.fps / self.step, expected_frames=expected)

    def frames(self, step: int = 1) -> Generator[Frame, None, None]:
        with closing(self.source.frames(self.step * step)) as frames:
            for frame in frames:
                yield replace(frame, index=frame.index // self.step)


def _counted(items: Iterable[T], stage: str, total: int | None, observer: Observer) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        observer.progress(stage, done, total)
