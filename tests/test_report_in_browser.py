"""The pages, opened from their folders and from Python's own server, in Debian's Chromium."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from helpers import save_video
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from square import SIDE, TOP, WIDTH, left_edge, scene

import bgsub
from bgsub.cli import batch, main
from bgsub.io.events import EventRow
from bgsub.io.report.review import Reviewed, write_review

NAME = "<img src=x onerror=alert(1)> & {{ 7 }} #é?%41 '\".mp4"
FPS, FRAMES = 10, 40


@pytest.fixture(scope="module")
def browser():
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    for flag in "headless", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking":
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Gives a file's address on a server like `python -m http.server`, which has no ranges."""
    root = tmp_path_factory.getbasetemp()
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield lambda path: f"http://127.0.0.1:{server.server_port}/{path.relative_to(root)}"
        server.shutdown()


@pytest.fixture(scope="module")
def report(browser, tmp_path_factory):
    """A report that was moved away from where it was made."""
    home = tmp_path_factory.mktemp("report")
    frames, masks = scene(FRAMES)
    for index, mask in enumerate(masks):
        cv2.imwrite(str(home / f"gt{index + 1:06}.png"), mask * np.uint8(255))
    video = save_video(home / NAME, frames)
    result = bgsub.compare(video, home / "results", truth=home, methods="rpca,pcp,pca,median,mog2")
    return result.folder.rename(home / "moved") / "report.html"


@pytest.fixture
def page(browser, report):
    resize(browser, 1280)
    browser.get(report.as_uri())
    settle(browser)
    yield browser
    assert browser.get_log("browser") == []


def resize(browser, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def of_each(page, selector, expression):
    script = f"return [...document.querySelectorAll('{selector}')].map(each => {expression})"
    return page.execute_script(script)


def wait(page, condition):
    WebDriverWait(page, 30, poll_frequency=0.02).until(lambda _: condition())


def settle(page):
    wait(page, lambda: all(of_each(page, "video", "each.readyState > 1 && !each.seeking")))


def frames_shown(page):
    return [int(time * FPS) for time in of_each(page, "video", "each.currentTime")]


@pytest.mark.parametrize("server", [False, True])
def test_the_scrubber_and_the_steps_move_every_video_to_one_frame(server, page, report, served):
    if server:
        page.get(served(report))
        settle(page)
    page.find_element("id", "scrubber").send_keys(Keys.HOME)
    page.find_element("id", "back").click()
    page.find_element("id", "scrubber").send_keys(Keys.RIGHT * 12)
    for button in "forward", "forward", "back":
        page.find_element("id", button).click()
    settle(page)
    shown = frames_shown(page)
    assert len(shown) >= 4
    assert set(shown) == {13}
    assert page.find_element("id", "position").text == "frame 13 · 1.30 s"

    def square_on_screen():
        png = page.find_element("tag name", "video").screenshot_as_png
        column = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
        zoom = column.shape[1] / WIDTH
        return np.argmax(column[round((TOP + SIDE / 2) * zoom)] > 180) / zoom

    wait(page, lambda: abs(square_on_screen() - left_edge(13)) < 2)


def test_videos_play_in_step_catch_up_and_stop_together(page):
    page.find_element("id", "scrubber").send_keys(Keys.HOME)
    page.find_element("id", "play").click()
    wait(page, lambda: min(frames_shown(page)) >= 8)
    page.execute_script("document.querySelectorAll('video')[2].currentTime = 0")

    def in_step():
        state = of_each(page, "video", "[each.currentTime, each.paused || each.seeking]")
        times, stopped = zip(*state, strict=True)
        return not any(stopped) and min(times) > 1 and np.ptp(times) < 1 / FPS

    wait(page, in_step)
    page.find_element("id", "play").click()
    settle(page)
    place = int(page.find_element("id", "scrubber").get_property("value"))
    assert set(frames_shown(page)) == {place}
    assert all(of_each(page, "video", "each.paused"))


def test_a_highlight_leads_to_its_frame(page):
    link = page.find_elements("css selector", "[data-place]")[-1]
    link.click()
    settle(page)
    assert set(frames_shown(page)) == {int(link.get_attribute("data-place"))}


def test_the_name_stays_text_and_everything_loads_from_the_folder(page, report):
    assert page.find_element("tag name", "h1").text == NAME
    assert page.title.endswith(NAME)
    assert min(of_each(page, "img", "each.naturalWidth")) > 0
    for address in of_each(page, "[src], a", "each.src || each.href"):
        assert address.startswith(report.parent.as_uri())


def test_after_back_the_slider_and_the_picture_agree(page):
    page.find_element("id", "scrubber").send_keys(Keys.END, Keys.LEFT)
    page.execute_script("addEventListener('unload', () => {})")  # So that it is loaded anew.
    page.find_element("css selector", ".tiles a").click()
    page.back()
    settle(page)
    wait(page, lambda: set(frames_shown(page)) == {FRAMES - 2})
    assert of_each(page, "#scrubber, #position", "each.value") == ["38", "frame 38 · 3.80 s"]


def test_without_its_videos_it_says_so_and_does_not_play(browser, report, tmp_path):
    browser.get(shutil.copy(report, tmp_path / "alone.html").as_uri())
    wait(browser, browser.find_element("id", "missing").is_displayed)
    assert of_each(browser, "#play", "[each.textContent, each.disabled]") == [["Play", True]]
    browser.get_log("browser")


def test_it_fits_every_width(page):
    for width in 375, 720, 768, 900, 1024:
        resize(page, width)
        assert max(of_each(page, "html, .scroll, h3", "each.scrollWidth - each.clientWidth")) == 0


@pytest.fixture(scope="module")
def review(browser, tmp_path_factory):
    """Of a batch with two events in one input, none in another, and a failure. It was moved."""
    home = tmp_path_factory.mktemp("review")
    save_video(home / NAME, scene(70, [*range(10, 18), *range(45, 60)])[0])
    save_video(home / "still.mp4", scene(12, [])[0])
    (home / "<b>bad.mp4").write_text("no video")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "LocalWorkers", ThreadPoolExecutor)
        assert main(["run", str(home), "-o", str(home / "out"), "--write", "review", "-q"]) == 1
    return (home / "out").rename(home / "moved") / "review.html"


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()


def playing(page):
    """The length of the clip in the player, once it plays."""
    wait(page, lambda: page.execute_script("return clip.readyState > 1 && clip.currentTime > 0"))
    return page.execute_script("return clip.seekable.end(0)")


@pytest.mark.parametrize("server", [False, True])
def test_a_review_plays_each_event_by_keyboard_on_a_phone(server, browser, review, served):
    resize(browser, 375)
    browser.get(served(review) if server else review.as_uri())
    assert of_each(browser, "#timelines p", "each.textContent") == [
        "<b>bad.mp4 failed",
        f"{NAME} 2 events in 7 s",
        "still.mp4 no events in 1.2 s",
    ]
    assert "<b>bad.mp4 failed: not a video" in browser.find_element("tag name", "details").text
    cards = of_each(browser, "#cards a", "each.textContent")
    assert cards == [f"0:01for 0.8 s{NAME}", f"0:04for 1.5 s{NAME}"]
    browser.find_element("name", "order").send_keys(Keys.TAB)
    wait(browser, lambda: of_each(browser, "img", "each.naturalWidth") == [WIDTH] * 2)
    assert max(of_each(browser, "html, #timelines", "each.scrollWidth - each.clientWidth")) == 0

    press(browser, Keys.ENTER)
    assert playing(browser) == pytest.approx(0.8 + 2, abs=0.15)
    press(browser, Keys.RIGHT)
    assert playing(browser) == pytest.approx(1.5 + 2, abs=0.15)
    press(browser, Keys.SPACE)
    assert of_each(browser, "video", "each.paused") == [True]
    press(browser, Keys.ESCAPE)
    wait(browser, lambda: of_each(browser, "a:focus", "each.textContent") == cards[1:])
    assert browser.get_log("browser") == []


def test_thousands_of_events_are_shown_a_page_at_a_time(browser, tmp_path):
    rows = [EventRow(9 * i, 9 * i + 1 + (i == 777), 0, 0, 9, 0, 0, 3, 3, "") for i in range(5000)]
    summary = {"first_frame": 0, "fps": 10, "fps_assumed": False, "duration": 45000}
    summary |= {"input_width": 9, "input_height": 9}
    write_review(tmp_path, "day", [Reviewed("day", summary, rows, None)], "events.csv")
    resize(browser, 1280)
    browser.get((tmp_path / "review.html").as_uri())

    def clips():
        return of_each(browser, "#cards a", "parseInt(each.href.split('/').pop())")

    browser.find_element("css selector", "[data-turn='1']").click()
    browser.refresh()
    assert clips() == list(range(61, 121))

    browser.find_element("css selector", "[data-input]").click()  # In its middle.
    wait(browser, browser.find_element("id", "missing").is_displayed)
    number = int(browser.find_element("id", "place").text.removesuffix(" of 5000"))
    assert number == pytest.approx(2500, abs=10)
    press(browser, Keys.ESCAPE)
    wait(browser, lambda: number in clips())

    browser.find_element("name", "order").send_keys("Longest")
    assert clips()[:3] == [778, 1, 2]
    browser.get_log("browser")
