"""Write a comparison as a video, and as a page."""

from collections.abc import Sequence
from pathlib import Path

from bgsub.frames import Frame
from bgsub.io.report import media, write_page
from bgsub.io.report.charts import all_charts
from bgsub.io.report.verdict import Facts, model_table, reduction, score_table, tuned
from bgsub.lowrank.pca import PCAResult
from bgsub.render.comparison import GAIN, SPARSE_LEVELS, Gallery

PAGE = "report.html"
FILES = PAGE, media.VIDEO, f"{media.ASSETS}/"
# The page plays a time lapse faster than it was shot, and a high-speed recording slower.
SLOWEST_FPS, FASTEST_FPS = 5, 30


def write_report(
    folder: Path,
    facts: Facts,
    gallery: Gallery,
    frames: Sequence[Frame],
    components: PCAResult | None,
    progress: media.Progress,
) -> None:
    """Write `FILES`. `facts` are those of comparison.json."""
    indices, times = [frame.index for frame in frames], [frame.time for frame in frames]
    (folder / media.ASSETS).mkdir()
    fps = min(max(round(facts["fps"]), SLOWEST_FPS), FASTEST_FPS)
    media.write_videos(folder, gallery, times, facts["fps"], fps, progress)
    write_page(
        folder / PAGE,
        **facts,
        gain=GAIN,
        sparse_levels=SPARSE_LEVELS,
        reduction=reduction(facts),
        tuned=tuned(facts),
        score_table=score_table(facts),
        model_table=model_table(facts),
        charts=all_charts(facts, indices),
        pictures=media.write_pictures(folder, gallery, components),
        videos={name: f"{media.ASSETS}/{name}.mp4" for name in (media.REFERENCE, *gallery.splits)},
        panel=media.panel_shape(gallery),
        data={"fps": fps, "indices": indices, "times": [round(time, 3) for time in times]},
    )
