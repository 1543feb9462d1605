"""The plate at the input's own size, for a run that was scaled."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

from bgsub.engine.observer import Observer
from bgsub.frames import Frame, Source, VideoInfo
from bgsub.io.outputs.stills import PlateImage
from bgsub.jobs.outputs import OutputWriter, counted
from bgsub.jobs.separate import open_footage, separations

PLATE_FRAMES = 200  # The plate is fitted on about this many.


def write_full_size_plate(writer: OutputWriter, frames: int, observer: Observer) -> None:
    """Separate some of the input's `frames` again, at full size, for their backgrounds."""
    # The other methods hold every frame, which is why they are run at a smaller scale.
    options = replace(writer.options, scale=1, method="rpca", lam=None)
    thinned = _Thinned(open_footage(writer.source, options), max(1, frames // PLATE_FRAMES))
    plate = PlateImage(writer.path("plate"), writer.display)
    with closing(separations(thinned, options, None, Observer())) as stream:
        for separation in counted(stream, "plate", thinned.info.expected_frames, observer):
            plate.write(separation)
    plate.finish(separation.time)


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

    def frames(self, step: int = 1, skim: int = 0) -> Generator[Frame, None, None]:
        with closing(self.source.frames(self.step * step)) as frames:
            for frame in frames:
                yield replace(frame, index=frame.index // self.step)
