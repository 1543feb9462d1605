"""The examples in the README and the manual run, page by page, on the start of each sample."""

import glob
import re
import shlex
import shutil
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import save_video

from bgsub.cli import main

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_videos"
PAGES = [ROOT / "README.md", SAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FRAMES = 20
# A camera (whatever `live` takes besides a sample), a cluster, or the benchmark's footage.
NEEDS_MORE = re.compile(r"bgsub live(?! sample_videos/)|VideoCapture\(\d|--scheduler|FOOTAGE")


def examples(page):
    """Each Python block, and each bgsub command of a shell block, with its language."""
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            yield language, block
        elif language in ("sh", "bash"):
            commands = re.split(r"\n|&&", block.replace("\\\n", " "))
            yield from (("sh", line) for line in commands if re.match(r" *(\S+/)?bgsub ", line))


def runnable(page):
    return [example for example in examples(page) if not NEEDS_MORE.search(example[1])]


def exit_status(command):
    words = shlex.split(command, comments=True)[1:]
    try:
        return main([path for word in words for path in sorted(glob.glob(word)) or [word]])  # noqa: PTH207
    except SystemExit as stop:  # As after --help.
        return stop.code


@pytest.fixture(scope="module")
def short_samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for path in SAMPLES.glob("*.mp4"):
        with av.open(path) as file:
            frames = list(islice(file.decode(video=0), FRAMES))
        images = np.stack([frame.to_ndarray(format="rgb24") for frame in frames])
        save_video(folder / path.name, images, [frame.time for frame in frames])
        truth = folder / path.stem / "groundtruth"
        truth.mkdir(parents=True)
        for image in sorted((SAMPLES / path.stem / "groundtruth").iterdir())[:FRAMES]:
            shutil.copy(image, truth)
    return folder


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=name)
def test_the_examples_run(page, short_samples, tmp_path, monkeypatch):
    shutil.copytree(short_samples, tmp_path / "sample_videos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    variables = {}
    for language, example in runnable(page):
        if language == "python":
            exec(compile(example, f"an example in {name(page)}", "exec"), variables)
        else:
            assert exit_status(example) == 0, example


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((name(page), file, anchor))
    assert not broken
