"""The page in headless Chromium, opened from its file with the network off."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import kshot
from kshot.results.storage import read_run

from boards import write_task
from loopback import saying
from samples import POOL, own_files, write_csv
from samples import kshot as command
from scripted import MARKUP, SCRIPT, WRITTEN, First, scripted_run

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
TEXTS = list(SCRIPT)

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH, which .ci/run installs")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def opened(browser):
    """Opens a file. An error in the page, or a request for anything else, fails the test."""
    context, faults = browser.new_context(offline=True), []

    def opened(file, address=""):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url))
        page.goto(file.as_uri() + address)
        return page

    yield opened
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scripted_run(tmp_path_factory.mktemp("scripted"))[0]


@pytest.fixture(scope="module")
def file(folder):
    return kshot.report(folder, folder / "report.html")


def listed(page):
    return set(page.locator("#lines .asked .text").all_text_contents())


def open_row(page, text):
    page.locator("#lines button", has_text=text).click()
    return page.locator(".method").all()


@pytest.mark.slow
def test_the_filters_and_the_search(opened, file):
    page = opened(file)
    for name, kept in {
        "A wrong": [4, 5, 6, 7, 8],
        "B wrong": [1, 2, 5],
        "Both wrong": [5],
        "Disagreeing": [1, 2, 4, 6, 7, 8],
        "A wins": [1, 2],
        "B wins": [4, 6, 7, 8],
        "Unreadable": [8],
        "All": range(9),
    }.items():
        page.get_by_role("button", name=f"{name} {len(kept)}", exact=True).click()
        assert listed(page) == {TEXTS[at] for at in kept}
    page.select_option("#label", label="delivery")
    assert listed(page) == set(TEXTS[6:])
    page.fill("#search", "PARCEL")
    assert listed(page) == {TEXTS[6], TEXTS[8]}
    page.reload()
    assert listed(page) == {TEXTS[6], TEXTS[8]}
    page.fill("#search", "(")
    expect(page.locator("#lines")).to_have_text("No row matches.")


@pytest.mark.slow
def test_each_count_in_the_tables_opens_that_many_rows(opened, file):
    page = opened(file)
    links = page.locator("[aria-label='Commonest confusions'] a, [aria-label='Rows won and lost'] a").all()
    assert len(links) == 8
    for link in links:
        link.click()
        expect(page.locator("#count")).to_have_text(f"1\u2013{link.inner_text()} of {link.inner_text()}")


def test_one_click_shows_both_sides_demonstrations_prompts_and_replies(opened, folder, file):
    first, last = open_row(opened(file), TEXTS[4])
    assert first.locator(".demos p").all_text_contents() == [POOL[1][0], POOL[0][0]]
    assert last.locator(".demos p").all_text_contents() == [POOL[6][0], POOL[7][0]]
    prompts = [row["prompt"] for row in kshot.inspect(folder) if row["input"] == TEXTS[4]]
    assert [side.locator(".prompt").inner_text() for side in (first, last)] == prompts
    assert (last.locator(".reply").inner_text(), last.locator(".outcome").text_content()) == ("It is a bug.", "✓bug")
    assert first.bounding_box()["y"] == last.bounding_box()["y"]


def test_the_difference_from_the_gold_answer_is_by_word(opened, tmp_path):
    folder, _ = scripted_run(tmp_path, WRITTEN, kind="generation", metrics=["rouge-l"])
    first, last = open_row(opened(kshot.report(folder, tmp_path / "page.html")), "fly to Oslo")
    assert [first.locator(tag).all_text_contents() for tag in ("del", "ins", ".outcome b")] == [
        ["train"],
        ["flight"],
        ["80.0"],
    ]
    assert (last.locator(".difference").count(), last.locator(".reply").inner_text()) == (0, "book a flight to Oslo")


@pytest.mark.slow
def test_back_returns_to_the_filtered_list_and_the_address_is_always_the_view(opened, file):
    page = opened(file)
    page.get_by_role("button", name="A wins 2").click()
    open_row(page, TEXTS[1])
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    assert listed(page) == set(TEXTS[1:3]) and "row=" not in page.url
    page.go_forward()
    expect(page.locator("#detail .input")).to_have_text(TEXTS[1])
    page.keyboard.press("Escape")
    page.click("nav >> text=Scores")
    expect(page.locator("#scores h2")).to_be_in_viewport()
    assert listed(opened(file, "#" + page.url.partition("#")[2])) == set(TEXTS[1:3])


def test_wrong_after_a_retrievers_recall_means_that_retrievers_wrong_rows(opened, file):
    page = opened(file)
    page.locator("[aria-label='Recall by label'] tr", has_text="delivery").locator("a").last.click()
    expect(page.get_by_role("button", name="A wrong 0")).to_be_visible()
    page.get_by_role("button", name="B wrong 3").click()
    assert listed(page) == set(TEXTS[6:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "gold", "reordered", "wrong", "marked"),
    [
        ("json-f1", '{"to": "Oslo", "n": 2}', '{"n": 2.0, "to": "Oslo"}', '{"n": 3, "to": "Oslo"}', (["3"], ["2"])),
        ("set-f1", "fear, joy", "Joy; fear", "joy, anger", (["anger"], ["fear"])),
        ("number", "6 * 3 is 18 #### 18", "It is 18.0", "I make it 1,800", (["1800"], ["18"])),
    ],
)
def test_only_what_the_metric_sees_as_different_is_marked(opened, tmp_path, metric, gold, reordered, wrong, marked):
    script = {"fly to Oslo": (gold, reordered, wrong), "tea please": (gold, gold, gold)}
    folder, _ = scripted_run(tmp_path, script, kind="generation", metrics=[metric])
    first, last = open_row(opened(kshot.report(folder, tmp_path / "page.html")), "fly to Oslo")
    assert (first.locator("del, ins").count(), first.locator(".reply").inner_text()) == (0, reordered)
    assert tuple(last.locator(tag).all_text_contents() for tag in ("del", "ins")) == marked


def test_a_chats_prompt_is_shown_as_turns(opened, tmp_path):
    folder, _ = scripted_run(tmp_path, chat=True, system="Route it.", list_labels=False)
    first, _ = open_row(opened(kshot.report(folder, tmp_path / "page.html")), TEXTS[0])
    assert first.locator(".turns dt").all_text_contents() == ["system", *["user", "assistant"] * 2, "user"]
    assert first.locator(".turns dd").last.inner_text() == f"Text: {TEXTS[0]}\nLabel:"


@pytest.mark.slow
def test_a_cascades_rows_say_who_answered_them(opened, tmp_path, server):
    rows = list(csv.reader((Path(__file__).parents[3] / "examples/tickets.csv").read_text().splitlines()))[1:]
    server.respond = saying(
        lambda call: next(label for text, label in rows if text in call.body["messages"][-1]["content"])
    )
    few, new = (write_csv(tmp_path / f"{half}.csv", rows[half::2]) for half in (0, 1))
    served = {"model": "m", "base_url": server.url, "chat": True}
    kshot.tune(kshot.Files(few, "text", "label"), "bm25", k=1, tolerance=35, out=tmp_path / "tuned", **served)
    server.calls = []
    kshot.evaluate_selector(tmp_path / "tuned/selector", new, base_url=server.url, out=tmp_path / "run")
    samples = read_run(tmp_path / "run")[0].samples
    page, unasked = opened(kshot.report(tmp_path / "run", tmp_path / "page.html")), len(samples) - len(server.calls)
    assert 0 < unasked < len(samples)
    page.get_by_role("button", name=f"By the classifier {unasked}").click()
    assert page.locator("#lines .unasked").count() == page.locator("#lines button").count() > 0
    page.get_by_role("button", name="By the model").click()
    page.locator("#lines button").first.click()
    assert page.locator(".turns dt").all_text_contents() == ["user"] and not page.locator(".unasked").count()

    tuning, page = json.loads((tmp_path / "tuned/tuning.json").read_text()), opened(tmp_path / "tuned/report.html")
    measured, count = tuning["measured"][0], tuning["rows"]["held_out"]
    expect(
        page.get_by_role("button", name=f"A wrong {round(count * (1 - measured['estimate']['score']))}")
    ).to_be_visible()
    page.get_by_role("button", name="By the classifier").click()
    assert 0 < page.locator("#lines .unasked").count() == page.locator("#lines button").count()
    expect(page.locator("#heading")).to_contain_text("the choice")


def test_a_comparison_shows_the_rows_that_got_worse_although_a_label_was_added(opened, tmp_path):
    old, new = [("a late parcel", "delivery"), ("a crash", "bug")], [("a late parcel", "account"), ("a crash", "bug")]
    rows = write_csv(tmp_path / "rows.csv", [("late parcel", "delivery"), ("crash", "bug")])
    for name, pool in (("old", old), ("new", new)):
        kshot.Selector.fit(pool, "bm25", kind="classification").save(tmp_path / name)
        kshot.evaluate_selector(tmp_path / name, rows, input="text", target="label", out=tmp_path / f"{name}-run")
    command("compare", tmp_path / "old-run", tmp_path / "new-run", "--out", tmp_path / "page.html")
    page = opened(tmp_path / "page.html")
    page.get_by_role("button", name="A wins 1").click()
    assert listed(page) == {"late parcel"}
    confusion = page.locator("[aria-label='Commonest confusions'] tbody tr").first
    assert confusion.locator("td").all_text_contents()[:2] == ["delivery", "account"]
    assert not page.locator("#pool").count()


def test_a_tuning_of_a_small_file_shows_the_datas_warnings(opened, tmp_path, brisk_model):
    rows = [(f"ticket {number}", ("billing", "Billing", "bug")[number % 3]) for number in range(12)]
    files = kshot.Files(write_csv(tmp_path / "few.csv", rows), "text", "label")
    kshot.tune(files, "bm25", k=1, model=brisk_model, out=tmp_path / "tuned")
    expect(opened(tmp_path / "tuned/report.html").locator(".cautions")).to_contain_text("'Billing'")


def test_right_to_left_text_in_a_table_runs_from_the_right(opened, tmp_path):
    folder, _ = scripted_run(tmp_path)
    page = opened(kshot.report(folder, tmp_path / "page.html"))
    first_and_last = """cell => {
        cell.textContent = "שלום עולם!";
        return [0, 9].map(at => {
            const range = document.createRange();
            range.setStart(cell.firstChild, at);
            range.setEnd(cell.firstChild, at + 1);
            return range.getBoundingClientRect().x;
        });
    }"""
    first, mark = page.locator("#errors td").first.evaluate(first_and_last)
    assert mark < first


@pytest.mark.slow
def test_by_keyboard_alone(opened, tmp_path):
    script = {f"ticket number {at}.": ("bug" if at % 2 else "billing", "bug", "billing") for at in range(25)}
    page = opened(kshot.report(scripted_run(tmp_path, script)[0], tmp_path / "page.html"))
    page.keyboard.press("/")
    page.keyboard.type("ticket")
    for key in (*["ArrowDown"] * 21, "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail-title")).to_have_text("query-21")
    for key in ("ArrowLeft", "ArrowLeft", "Escape"):
        page.keyboard.press(key)
    expect(page.locator("#detail")).to_be_hidden()
    expect(page.locator(":focus")).to_contain_text("query-19")
    expect(page.locator("#count")).to_have_text("1\u201320 of 25")


@pytest.mark.slow
def test_users_text_stays_text_wherever_it_is_shown(opened, tmp_path, brisk_model):
    label = "<b onclick=x>\"'$title"
    pool = [(f"{text} {MARKUP}\u202e", label if gold == "bug" else gold) for text, gold in POOL]
    files = own_files(tmp_path, pool, [(f"{MARKUP} {at}", label) for at in range(3)])
    command("run", *files, "-r", "random", "-r", "bm25", "-k", 1, "--model", brisk_model, "--out", tmp_path / "run")
    page = opened(kshot.report(tmp_path / "run", tmp_path / "page.html"))
    expect(page.locator("[aria-label='Recall by label'] td").first).to_have_text(label)
    first, _ = open_row(page, f"{MARKUP} 1")
    expect(first.locator(".demos p")).to_contain_text(f"{MARKUP}\\u202e")
    expect(first.locator(".choices")).to_contain_text(label)
    assert (page.locator("img, [onclick], [onerror]").count(), page.title()) == (0, "pool.csv: kshot run")


def test_it_fits_a_phone_and_follows_the_colour_scheme(opened, file):
    page = opened(file)
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    def brightness():
        return page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    assert brightness() > 230
    page.emulate_media(color_scheme="dark")
    assert brightness() < 30
    page.click("#theme")
    assert brightness() > 230
    page.click("nav >> text=Rows")
    page.wait_for_function("() => history.state?.theme")  # hashchange comes a moment after the click
    page.reload()
    assert brightness() > 230
    open_row(page, "my invoice says")
    assert page.locator("#detail-body").evaluate("body => body.scrollWidth") == 320


def test_a_long_name_leaves_room_for_the_scores_on_a_phone(opened, tmp_path):
    folder, _ = scripted_run(tmp_path, retrievers=[type("Long" * 20, (First,), {})])
    page = opened(kshot.report(folder, tmp_path / "page.html"))
    page.set_viewport_size({"width": 375, "height": 640})
    assert page.locator("#scores td").first.bounding_box()["width"] < 375 / 2
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_without_text_the_rows_can_still_be_filtered(opened, folder, tmp_path):
    page = opened(kshot.report(folder, tmp_path / "page.html", text=False), "#rows&show=b-wins")
    expect(page.locator("#lines button")).to_have_count(4)
    page.locator("#lines button").first.click()
    expect(page.locator(".method").last.locator(".demos .id")).to_have_text(["pool-7", "pool-8"])
    expect(page.locator(".prompt, .reply")).to_have_count(0)


def test_tasks_and_seeds_are_switched_and_a_spoilt_address_is_ignored(opened, tmp_path, brisk_model):
    tasks = [tmp_path / write_task(tmp_path, name) for name in ("one", "two")]
    write_csv(tmp_path / "two.csv", [("only this row", "bug")])
    kshot.evaluate(tasks, "random", model=brisk_model, k=1, seeds=[0, 1], out=tmp_path / "run")
    page = opened(kshot.report(tmp_path / "run", tmp_path / "page.html"), "#rows&a=9&show=constructor&row=99&page=x")
    expect(page.locator("#lines button")).to_have_count(12)
    page.locator("#errors .tasks button", has_text="two").click()
    expect(page.locator("#errors [data-task]:visible")).to_have_attribute("data-task", "two")
    page.select_option("#seed", label="seed 1")
    expect(page.locator("#lines .asked")).to_have_text(["query-1seed 1only this row"])
