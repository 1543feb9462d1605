"""The report, opened from its folder in Debian's Chromium."""

import os
import shutil

import cv2
import numpy as np
import pytest
from helpers import save_video
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from square import SIDE, TOP, WIDTH, left_edge, scene

import bgsub

NAME = "<img src=x onerror=alert(1)> & {{ 7 }} #é.mp4"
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
def report(browser, tmp_path_factory):
    """A report that was moved away from where it was made."""
    home = tmp_path_factory.mktemp("report")
    frames, masks = scene(FRAMES)
    for index, mask in enumerate(masks):
        cv2.imwrite(str(home / f"gt{index + 1:06}.png"), mask * np.uint8(255))
    result = bgsub.compare(save_video(home / NAME, frames), home / "results", truth=home)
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


def test_the_scrubber_moves_every_video_to_one_frame(page):
    page.find_element("id", "scrubber").send_keys(Keys.HOME, Keys.RIGHT * 13)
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


def test_it_fits_a_phone(page):
    resize(page, 375)
    assert max(of_each(page, "html, .scroll", "each.scrollWidth - each.clientWidth")) == 0
