"""A clip and a thumbnail of each event, cut from the footage once the events are known."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bgsub.analysis.events import Event
from bgsub.frames import Frame, Picture
from bgsub.imaging.pictures import resize
from bgsub.io.images import write_image
from bgsub.io.sound import add_sound
from bgsub.io.video import VideoWriter
from bgsub.render import marks
from bgsub.render.display import Display

PADDING = 1.0  # Seconds before and after each event.
THUMBNAIL_WIDTH = 640


def write_clips(
    folder: Path,
    events: Sequence[Event],
    frames: Iterable[Frame],
    *,
    fps: float,
    display: Display,
    sound: Path | None,
) -> None:
    """Write 001.mp4, 001.jpg and so on. `sound` is the video file that has their sound."""
    folder.mkdir()
    clips = list(_cut(folder, events, frames, fps, display)) if events else []
    if sound and clips:
        add_sound(sound, clips)


def _cut(
    folder: Path, events: Sequence[Event], frames: Iterable[Frame], fps: float, display: Display
) -> Iterator[tuple[Path, float, float]]:
    """Write the silent clips in one pass, and give the file, start and end of each."""
    waiting = deque(enumerate(events, 1))
    recording: deque[_Clip] = deque()  # Padding lets clips overlap.
    try:
        for frame in frames:
            while waiting and frame.time >= waiting[0][1].start - PADDING:
                number, event = waiting.popleft()
                recording.append(_Clip(clip_path(folder, number), event, frame.time, fps))
            while recording and frame.time >= recording[0].event.end + PADDING:
                yield recording[0].finish(frame.time)
                recording.popleft()
            if not (waiting or recording):
                break
            for clip in recording:
                clip.write(frame, display)
        for clip in recording:
            yield clip.finish(frame.time + 1 / fps)
    finally:
        for clip in recording:
            clip.video.close()


class _Clip:
    def __init__(self, path: Path, event: Event, start: float, fps: float) -> None:
        self.event, self.video = event, VideoWriter(path, fps)
        self._path, self._start = path, start

    def write(self, frame: Frame, display: Display) -> None:
        picture = display.show(frame.picture)
        self.video.write(picture, frame.time)
        if frame.index == self.event.peak_frame:
            write_thumbnail(self._path, picture, self.event)

    def finish(self, end: float) -> tuple[Path, float, float]:
        end = min(end, self.event.end + PADDING)  # The next frame may come hours later.
        self.video.finish(end)
        self.video.close()
        return self._path, self._start, end


def clip_path(folder: Path, number: int) -> Path:
    """Where the clip of an event goes. They are numbered from 1."""
    return folder / f"{number:03}.mp4"


def write_thumbnail(clip: Path, picture: Picture, event: Event) -> None:
    """Save the picture of an event's peak beside its clip, with a box around what moves."""
    height, width = picture.shape
    zoom = min(1, THUMBNAIL_WIDTH / width)
    image = resize(picture, round(width * zoom), max(1, round(height * zoom))).array()
    marks.draw_boxes(image, (box.scaled(zoom, zoom) for box in event.marks))
    write_image(clip.with_suffix(".jpg"), image)
