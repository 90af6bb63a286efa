"""A user's ordinary steps in Firefox, whose stock build Playwright cannot drive. test_browser.py has the rest."""

import shutil
import socket

import pytest

import kshot

from scripted import SCRIPT, scripted_run

marionette = pytest.importorskip("marionette_driver", exc_type=ImportError)
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
TEXTS = list(SCRIPT)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="needs Firefox on the PATH")]


@pytest.fixture
def firefox(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = str(tmp_path / "firefox.log")
    browser = marionette.marionette.Marionette(
        port=port, bin=FIREFOX, headless=True, workspace=str(tmp_path), gecko_log=log
    )
    browser.start_session()
    yield browser
    browser.cleanup()


def test_filter_open_a_row_go_back_and_keep_the_theme(firefox, tmp_path):
    def find(selector):
        return firefox.find_elements("css selector", selector)

    def click(selector, text):
        next(element for element in find(selector) if text in element.text).click()

    def listed():
        return {element.text for element in find("#lines .asked .text")}

    def background():
        return find("body")[0].value_of_css_property("background-color")

    firefox.navigate(kshot.report(scripted_run(tmp_path)[0], tmp_path / "page.html").as_uri())
    click("#show button", "A wins")
    assert listed() == set(TEXTS[1:3])
    click("#lines button", TEXTS[1])
    assert find("#detail .input")[0].text == TEXTS[1]
    first, second = (side.rect for side in find(".method"))
    assert first["y"] == second["y"] and first["x"] + first["width"] <= second["x"]

    firefox.go_back()
    marionette.Wait(firefox).until(lambda _: not find("#detail")[0].is_displayed())
    assert listed() == set(TEXTS[1:3]) and "row=" not in firefox.get_url()

    before = background()
    find("#theme")[0].click()
    switched = background()
    firefox.refresh()
    assert (background(), listed()) == (switched, set(TEXTS[1:3])) and switched != before
