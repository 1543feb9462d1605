"""The videos and pictures of a comparison."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bgsub import threads
from bgsub.frames import Picture, Pixels
from bgsub.imaging import yuv
from bgsub.imaging.grid import resized
from bgsub.io.images import write_image
from bgsub.io.report.verdict import TITLES
from bgsub.io.video import Encoding, VideoWriter
from bgsub.lowrank.pca import PCAResult
from bgsub.render import panels
from bgsub.render.comparison import Gallery, diverging

Progress = Callable[[str, int, int | None], object]

VIDEO, ASSETS = "comparison.mp4", "report"
REFERENCE = "input"
# The longer side of a panel: enough for its label, and no more than a page has room for.
SMALLEST_PANEL, LARGEST_PANEL = 256, 640
ENLARGED_WIDTH = 360
HIGHLIGHTS, DIRECTIONS = 3, 5
# Frequent key frames let a browser scrub.
_SCRUBBED = Encoding({"preset": "ultrafast", "crf": "25", "g": "20"})


def panel_shape(gallery: Gallery) -> tuple[int, int]:
    """The even height and width at which frames are shown."""
    height, width = gallery.images.shape[1:]
    longer = max(height, width)
    zoom = min(max(longer, SMALLEST_PANEL), LARGEST_PANEL) / longer
    return max(2, round(height * zoom / 2) * 2), max(2, round(width * zoom / 2) * 2)


def write_videos(
    folder: Path,
    gallery: Gallery,
    times: Sequence[float],
    fps: float,
    page_fps: float,
    progress: Progress,
) -> None:
    """comparison.mp4 with the input's timing, and the page's columns at a steady `page_fps`."""
    shape = panel_shape(gallery)

    def shown(images: Sequence[Pixels]) -> list[Picture]:
        return [yuv.to_yuv(_fitted(image, shape)) for image in images]

    def draw(place: int) -> tuple[Picture, list[Picture]]:
        reference = shown(gallery.reference(place))
        columns, rows = [_stacked(reference)], []
        for name in gallery.splits:
            background, foreground, mask = shown(gallery.parts(name, place))
            graded = shown([gallery.graded(name, place)]) if gallery.labels else [mask]
            columns.append(_stacked([background, foreground, *graded]))
            row = {
                "Input": reference[0],
                f"{TITLES[name]}: background": background,
                f"{TITLES[name]}: foreground": foreground,
                f"{TITLES[name]}: mask": mask,
            }
            rows.append(panels.compose(row))
        return _stacked(rows), columns

    with ExitStack() as stack:
        whole = stack.enter_context(closing(VideoWriter(folder / VIDEO, fps)))
        paths = (folder / ASSETS / f"{name}.mp4" for name in (REFERENCE, *gallery.splits))
        parts = [stack.enter_context(closing(VideoWriter(p, page_fps, _SCRUBBED))) for p in paths]
        drawn = threads.ordered_map(draw, range(len(times)), workers=threads.budget(), ahead=4)
        for place, (grid, columns) in enumerate(stack.enter_context(closing(drawn))):
            whole.write(grid, times[place])
            for writer, column in zip(parts, columns, strict=True):
                writer.write(column, place / page_fps)
            progress("writing", place + 1, len(times))
        for writer in whole, *parts:
            writer.finish()


def write_pictures(folder: Path, gallery: Gallery, components: PCAResult | None) -> dict[str, Any]:
    """Save the page's pictures, and return where each is, for its template."""
    whole = panel_shape(gallery)

    def save(name: str, *images: Pixels, shape: tuple[int, int] = whole) -> str:
        fitted = [_fitted(image, shape) for image in images]
        column = np.vstack([np.dstack([each] * 3) if each.ndim == 2 else each for each in fitted])
        write_image(folder / ASSETS / f"{name}.png", column)
        return f"{ASSETS}/{name}.png"

    pictures: dict[str, Any] = {"highlights": [], "directions": [], "errors": {}}
    for number, (place, window) in enumerate(gallery.highlights(HIGHLIGHTS), 1):
        columns = {REFERENCE: gallery.reference(place)}
        for name in gallery.splits:
            columns[name] = [*gallery.parts(name, place)[:2], gallery.graded(name, place)]
        rows, width = gallery.images[place][window].shape
        shape = max(1, round(ENLARGED_WIDTH * rows / width)), ENLARGED_WIDTH
        files = {
            name: save(f"difference-{number}-{name}", *(i[window] for i in images), shape=shape)
            for name, images in columns.items()
        }
        pictures["highlights"].append({"place": place, "files": files, "shape": shape})
    if components:
        size = gallery.images.shape[1:]
        pictures["mean"] = save("mean", gallery.display.levels(components.mean.reshape(size)))
        for number, direction in enumerate(components.directions.T[:DIRECTIONS], 1):
            picture = diverging(direction.reshape(size))
            pictures["directions"].append(save(f"direction-{number}", picture))
    if gallery.labels:
        maps, pictures["full_error"] = gallery.error_maps()
        pictures["errors"] = {name: save(f"errors-{name}", image) for name, image in maps.items()}
    return pictures


def _fitted(image: Pixels, shape: tuple[int, int]) -> Pixels:
    return resized(image, shape, cv2.INTER_AREA if image.shape[0] > shape[0] else cv2.INTER_CUBIC)


def _stacked(pictures: Sequence[Picture]) -> Picture:
    planes = zip(*(picture.planes for picture in pictures), strict=True)
    return Picture(tuple(np.vstack(each) for each in planes), pictures[0].yuv)
