"""Draw the README's pictures from the sample clips, at bgsub's default settings.

python scripts/draw_readme_pictures.py
"""

from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import bgsub
from bgsub.analysis.scores import FOREGROUND
from bgsub.io.truth import Truth
from bgsub.render.renderer import SLATE

ROOT = Path(__file__).resolve().parent.parent
SAMPLES, IMAGES = ROOT / "sample_videos", ROOT / "docs" / "images"
STREET_FRAME, HANDHELD_FRAME, ARENA_FRAME = 114, 60, 100
PANEL_WIDTH, PANEL_HEIGHT, GAP = 320, 180, 4


def separation(sample: str, index: int, **options) -> bgsub.Separation:
    """One frame of a sample, split with all the others."""
    with closing(bgsub.separate(SAMPLES / f"{sample}.mp4", **options)) as separations:
        return next(each for each in separations if each.index == index)


def sheet(*rows: dict[str, np.ndarray]) -> Image.Image:
    """Rows of images under their labels, with gaps that take the colour of the page."""
    across, down = PANEL_WIDTH + GAP, PANEL_HEIGHT + GAP
    whole = Image.new("RGBA", (len(rows[0]) * across - GAP, len(rows) * down - GAP))
    font = ImageFont.load_default(15)
    for y, row in enumerate(rows):
        for x, (label, image) in enumerate(row.items()):
            panel = Image.fromarray(image).convert("RGB")
            panel = panel.resize((PANEL_WIDTH, PANEL_HEIGHT), Image.Resampling.LANCZOS)
            pen = ImageDraw.Draw(panel, "RGBA")
            pen.rectangle((0, 0, pen.textlength(label, font) + 12, 22), (0, 0, 0, 180))
            pen.text((6, 2), label, "white", font)
            whole.paste(panel, (x * across, y * down))
    return whole


def result() -> Image.Image:
    """What `bgsub run` makes of the street, from a fixed camera and from one in the hand."""

    def row(label: str, split: bgsub.Separation) -> dict[str, np.ndarray]:
        foreground = np.where(split.mask[..., None], split.frame, np.uint8(SLATE))
        return {label: split.frame, "Background": split.background, "Foreground": foreground}

    return sheet(
        row("Fixed camera", separation("street", STREET_FRAME)),
        row("Handheld", separation("handheld", HANDHELD_FRAME)),
    )


def rpca_vs_pca() -> Image.Image:
    """Both methods on the same gray frames of the arena."""
    rpca, pca = (separation("arena", ARENA_FRAME, method=m, gray=True) for m in ("rpca", "pca"))
    truth = Truth(SAMPLES / "arena")[ARENA_FRAME] == FOREGROUND
    return sheet(
        {"Input": rpca.frame, "RPCA background": rpca.background, "PCA background": pca.background},
        {"Truth": truth, "RPCA mask": rpca.mask, "PCA mask": pca.mask},
    )


if __name__ == "__main__":
    IMAGES.mkdir(parents=True, exist_ok=True)
    for draw in result, rpca_vs_pca:
        draw().save(IMAGES / f"{draw.__name__}.png", optimize=True)
