"""Feed one input's separations to the outputs that --write names."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from bgsub.analysis.events import Event
from bgsub.analysis.motion import Motion
from bgsub.engine.observer import NoticeLog, Observer
from bgsub.frames import Mask, Picture, Separation
from bgsub.io import video
from bgsub.io.events import EventRow, write_events
from bgsub.io.outputs import Output
from bgsub.io.outputs.clips import write_clips
from bgsub.io.outputs.measurements import Objects
from bgsub.io.outputs.sightings import open_sightings
from bgsub.io.outputs.stills import MaskImages, MedianBackground, PlateImage, RegionPreview
from bgsub.io.outputs.tracks import Tracks
from bgsub.io.outputs.videos import SteadyVideo, Video, View
from bgsub.io.report.review import Reviewed, write_review
from bgsub.io.results import Summary
from bgsub.io.sound import add_sound
from bgsub.io.sources import Footage, open_source
from bgsub.jobs.inputs import title
from bgsub.jobs.options import OUTPUTS, Options, parse_pixel_size
from bgsub.jobs.separate import Filmed, Input, open_backdrop, within
from bgsub.render import marks
from bgsub.render.backdrop import Backdrop
from bgsub.render.display import Display
from bgsub.render.erase import Eraser
from bgsub.render.renderer import Renderer
from bgsub.render.steady import Steadier

T = TypeVar("T")

RAW = "raw.mp4"  # A camera's own frames.
WITH_SOUND = "cutout", "erased", "replaced"


@dataclass
class OutputWriter:
    """Writes one input's files into `folder`. `footage` is `source`, opened by `options`."""

    source: Input
    footage: Filmed
    options: Options
    watched: Mask | None
    folder: Path
    zones: Mapping[str, Mask] = field(default_factory=dict)

    def write(
        self,
        separations: Generator[Separation, None, None],
        names: Collection[str],
        log: NoticeLog,
        also: Iterable[Output] = (),
    ) -> Summary:
        """Write the named outputs, and say what was found. No region may have cut the masks yet."""
        footage, options = self.footage, self.options
        motion = self.motion
        with ExitStack() as cleanup:
            opened = (output for name in names for output in self._open(name, names, cleanup))
            outputs = [cleanup.enter_context(closing(output)) for output in chain(also, opened)]
            if "tracks" in names:
                tracks = Tracks(motion, cleanup.enter_context(open_sightings()), self._zoom)
                outputs += [tracks, plate := MedianBackground()]
            cleanup.enter_context(closing(separations))
            for whole in counted(separations, "separating", footage.info.expected_frames, log):
                motion.add(whole)
                separation = within(self.watched, whole)
                for output in outputs:
                    output.write(separation)
            motion.finish(end := motion.first.start + (footage.duration or 0))
            for output in outputs:
                output.finish(end)
                output.close()
            if "tracks" in names:
                self._save_tracks(tracks, plate, log)
                if "overlay" in names and not self._is_live:
                    tracks.label(self.path("overlay"), footage.info.fps, end)

        for name in names:
            if name in WITH_SOUND and self._sound:
                add_sound(self._sound, [(self.path(name), motion.first.start, end)])
        if self._backdrop and self._backdrop.damage:
            log.notice(f"the backdrop is damaged: {self._backdrop.damage}")
        events = motion.timeline.events(
            min_length=options.min_event, merge_gap=options.merge_gap, zoom=self._zoom
        )
        rows = [EventRow.of(e, footage.time_of_day(e.first_frame, e.start)) for e in events]
        if "events" in names:
            write_events(self.path("events"), rows)
        if "clips" in names:
            self._write_clips(events, log)
        found: Summary = {
            "input": footage.info.name,
            "frames": motion.frames,
            "first_frame": motion.first.index,
            "width": footage.info.width,
            "height": footage.info.height,
            "input_width": footage.full_size[0],
            "input_height": footage.full_size[1],
            "fps": round(footage.info.fps, 6),
            "fps_assumed": footage.info.fps_assumed,
            "duration": round(footage.duration or 0, 6),
            "complete": footage.damage is None,
            "damage": footage.damage,
            "frames_with_motion": motion.timeline.frames,
            "frames_with_foreground": motion.frames_with_foreground,
            "events": len(events),
            "notices": log.notices,
        }
        if "review" in names:
            self.review(found, rows)
        return found

    def review(self, found: Summary, rows: Sequence[EventRow]) -> None:
        """Write the page that shows the events."""
        footage = self.footage
        name = footage.info.name if self._is_live else title(self.source)
        damage = footage.damage and footage.damage.removeprefix(f"{footage.info.name}: ")
        write_review(self.folder, name, [Reviewed(name, found, rows, damage)], "events.csv")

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

    @cached_property
    def motion(self) -> Motion:
        """It has taken in each frame by the time that the outputs get it."""
        return Motion((self.footage.info.height, self.footage.info.width), self.watched)

    @cached_property
    def _backdrop(self) -> Footage | None:
        return open_backdrop(self.options)

    @property
    def _sound(self) -> Path | None:
        """The file that may have sound. At another rate than its own, that would be out of step."""
        paths = self.footage.paths if isinstance(self.footage, Footage) else ()
        return paths[0] if len(paths) == 1 and not self.options.fps else None

    @property
    def _is_live(self) -> bool:
        return not isinstance(self.footage, Footage)

    @property
    def _zoom(self) -> tuple[float, float]:
        """How many times as wide and as high as the masks the input is."""
        width, height = self.footage.full_size
        return width / self.footage.info.width, height / self.footage.info.height

    def _open(self, name: str, names: Collection[str], cleanup: ExitStack) -> Iterator[Output]:
        """What takes in the frames for one of the names. Events and clips need only `Motion`."""
        path, fps, size = self.path(name), self.footage.info.fps, self.footage.full_size

        def film(view: View, encoding: video.Encoding, *, steady: bool = False) -> Video:
            writer = video.VideoWriter(path, fps, encoding, survive_kill=self._is_live)
            if steady:
                return SteadyVideo(writer, view, Steadier(self.display, self.watched))
            return Video(writer, view)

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
            case "overlay" if "tracks" in names and self._is_live:
                yield film(self._overlay_with_ids, video.FOOTAGE)
            case "overlay":
                yield film(self._renderer.overlay, video.FOOTAGE)
            case "cutout":
                yield film(self._renderer.cutout, video.WITH_ALPHA, steady=True)
            case "erased":
                eraser = Eraser((self.footage.info.height, self.footage.info.width), self.watched)
                yield film(partial(self._renderer.erased, eraser), video.FOOTAGE)
            case "replaced":
                backdrop = None if self._backdrop is None else Backdrop(self._backdrop)
                if backdrop:
                    cleanup.callback(backdrop.close)
                yield film(partial(self._renderer.replaced, backdrop), video.FOOTAGE, steady=True)
            case "masks":
                yield MaskImages(path)
            case "plate" if self.options.scale == 1:
                yield PlateImage(path, self.display)
            case "objects":
                yield Objects(path, self._zoom)
            case "regions":
                yield RegionPreview(path, self.display, self.watched, self.zones, size)
            case "stacks":
                from bgsub.io.outputs.stacks import Stacks  # tifffile is slow to import.

                yield Stacks((self.folder / file for file in OUTPUTS[name]), fps)

    def _overlay_with_ids(self, separation: Separation) -> Picture:
        """With the ids known so far, since a recording cannot wait for hindsight."""
        boxes = {thing.id: blob.box for thing, blob in self.motion.seen if thing.id}
        return marks.label(self._renderer.overlay(separation), boxes)

    def _save_tracks(self, tracks: Tracks, plate: MedianBackground, observer: Observer) -> None:
        wanted = self.options.count
        tracks.save(
            [self.folder / file for file in OUTPUTS["tracks"]],
            marks.canvas(self.display.levels(plate.image()), self.footage.full_size),
            count=wanted,
            zones=self.zones,
            pixel_size=parse_pixel_size(self.options.pixel_size),
        )
        if wanted and tracks.count < wanted:
            observer.notice(
                f"found {tracks.count} of the {wanted} animals; one that never leaves its place "
                "needs --reference, and a faint one a higher --sensitivity"
            )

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
                sound=self._sound,
            )


def counted(items: Iterable[T], stage: str, total: int | None, observer: Observer) -> Iterator[T]:
    """The items, each reported as progress."""
    for done, item in enumerate(items, 1):
        yield item
        observer.progress(stage, done, total)
