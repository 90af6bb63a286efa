"""`kshot report`: what the file says, what it leaves out, and what it may replace."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

import kshot as api
from kshot.io.paths import shortener
from kshot.page.plots import Axis
from kshot.reporting.blocks import Table, words

from boards import enter, write_board, write_task
from loopback import error
from samples import POOL, ROWS, kshot, kshot_process, own_files
from scripted import SCRIPT, WRITTEN, First, Last, scripted_run

FORMATS = Path(__file__).parents[2] / "formats"


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return scripted_run(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def page(tmp_path):
    def page(source, *options):
        kshot("report", source, "--out", tmp_path / "page.html", *options)
        return BeautifulSoup((tmp_path / "page.html").read_bytes(), "html.parser")

    return page


def tables_of(page):
    return [[[cell.text for cell in row] for row in table("tr")] for table in page.select("#scores table")]


def tables_in(document):
    tables = (block for block in document.blocks() if isinstance(block, Table))
    return [[[words(cell).text for cell in row] for row in (table.headers, *table.rows)] for table in tables]


def test_a_runs_tables_are_the_terminals(scripted, page):
    assert tables_of(page(scripted[0])) == tables_in(scripted[1]) != []


def test_a_gap_that_is_not_significant_names_no_winner(scripted, page):
    header = page(scripted[0]).header
    assert header.h1.text == "No retriever is shown to differ from First."
    assert "too few to tell Last (+22.2) from First" in header.text
    assert "With First, no row of “delivery” (3 rows) is right." in header.text
    assert "holds the data's text" in header.text


@pytest.mark.parametrize(
    ("retrievers", "headline"),
    [
        ([First, Last], "Last scores 100.0 in accuracy, 50.0 points above First."),
        ([Last, First], "Last, the baseline, is best, with 100.0 in accuracy."),
        ([First], "First scores 50.0 in accuracy."),
    ],
)
def test_the_headline(tmp_path, page, retrievers, headline):
    script = {f"ticket {at}.": (gold, "bug", gold) for at, gold in enumerate(["bug", "billing"] * 10)}
    assert page(scripted_run(tmp_path, script, retrievers=retrievers)[0]).h1.text == headline


def test_a_tie_names_both(tmp_path, page):
    folder, _ = scripted_run(tmp_path, {"one": ("bug", "bug", "billing"), "two": ("billing", "bug", "billing")})
    assert "First and Last share the highest score, 50.0" in page(folder).header.text


def test_a_users_metric_is_not_run_again_and_its_controls_are_still_shown(tmp_path, page):
    calls = []

    def same(prediction, references):
        calls.append(prediction)
        return prediction in references

    folder, _ = scripted_run(tmp_path, metrics=[same])
    calls.clear()
    (controls,) = (table for table in tables_of(page(folder)) if "majority" in table[0])
    assert ([row[controls[0].index("vote")] for row in controls[1:]], calls) == (["33.3", "33.3"], [])


def test_a_mark_lies_at_its_score_and_tokens_are_plotted_where_they_vary(tmp_path, scripted, page):
    shown = page(scripted[0])
    ticks = {float(tick.text): float(tick["x"].rstrip("%")) for tick in shown.select(".forest text")}
    places = [float(each["x"].rstrip("%")) for each in shown.select(".forest .marker")]
    assert [min(ticks) + (max(ticks) - min(ticks)) * each / 100 for each in places] == pytest.approx(
        [44.44, 66.67], 1e-3
    )
    assert (ticks[min(ticks)], ticks[max(ticks)], shown.select(".curves")) == (0, 100, [])
    assert "prompt tokens" in page(scripted_run(tmp_path, retrievers=["zero-shot", First])[0]).select(".curves")[0].text


@given(st.lists(st.floats(-100, 1e5).map(lambda value: round(value, 3)), min_size=1))
def test_an_axis_holds_its_values_in_a_few_steps(values):
    axis = Axis.over(values, least_span=2)
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= axis.percent(value) <= 100 for value in values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("quantity", {"k": [1, 2]}),
        ("order", {"k": 2}),
        ("budget", {"budget": [3, 5], "draws": 2, "k": 1}),
        ("unseen", {"k": 1}),
        ("template", {"k": 1, "instruction": ["Sort it.", "Name its kind."]}),
    ],
)
def test_an_analysis_is_rebuilt_as_it_was_printed(tmp_path, brisk_model, page, kind, options):
    own_files(tmp_path)
    task = api.Files(tmp_path / "pool.csv", "text", "label", tmp_path / "rows.csv", "classification")
    analysis = api.analyze(kind, task, ["random", "bm25"], model=brisk_model, out=tmp_path / "out", **options)
    shown = page(tmp_path / "out")
    assert sorted(tables_of(shown)) == sorted(tables_in(analysis))
    assert all(line in shown.header.text for line in analysis.conclusions)
    assert len(shown("figure")) == len(analysis.panels)
    assert str(tmp_path.parent) not in str(shown)


def test_a_board_by_its_file_or_its_results(tmp_path, brisk_model, page):
    board = write_board(tmp_path, brisk_model)
    for retriever in ("random", "bm25"):
        enter(board, retriever)
    shown = page(board)
    assert tables_of(shown)[0] == tables_in(api.leaderboard(board))[0]
    assert page(tmp_path / "results" / "board") == shown
    assert not shown.select("#rows") and ROWS[0][0] not in str(shown)


@pytest.mark.slow
def test_a_shipped_board_by_its_name_needs_no_torch(tmp_path):
    script = "import kshot, sys; kshot.report('core', sys.argv[1]); print('torch' in sys.modules)"
    assert kshot_process("-c", script, tmp_path / "board.html", command=[sys.executable]).stdout == "False\n"
    leader = api.leaderboard("core").to_dict()["rows"][0]["name"]
    assert f"<h1>{leader} has the highest mean" in (tmp_path / "board.html").read_text(encoding="utf-8")


def test_a_run_of_format_1_shows_its_demonstrations_and_exact_prompts(tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(FORMATS / "1", tmp_path / "1"))
    data, rows = json.loads(page("run").select_one("#data").text), api.inspect("run", retrievers="bm25")
    (method,) = (each for each in data["tasks"][0]["methods"] if each["name"] == "bm25")
    assert ["".join(data["texts"][at] for at in each) for each in method["prompt"]] == [row["prompt"] for row in rows]
    inputs = [data["texts"][data["demos"][at][1]] for at in method["demos"][0]]
    assert all(inputs) and all(each in rows[0]["prompt"] for each in inputs)


@pytest.mark.parametrize(("script", "kind"), [(SCRIPT, "classification"), (WRITTEN, "generation")])
def test_no_text_leaves_out_every_input_answer_and_reply(tmp_path, page, script, kind):
    folder, _ = scripted_run(tmp_path, script, kind=kind, retrievers=[First, Last, "bm25"])
    said = {each for text, answers in script.items() for each in (text[:15], *answers)} | {text for text, _ in POOL}
    said = {*said, "rows.csv"} - {label for _, label in POOL if kind == "classification"}
    with_text, without = str(page(folder)), str(page(folder, "--no-text"))
    assert [each for each in said if each in without] == []
    assert {text[:15] for text in script} | {"rows.csv"} <= {each for each in said if each in with_text}
    assert "holds none of the data" in without


def test_no_text_keeps_a_caution_but_not_what_it_quotes(tmp_path, page):
    refused = error(400, "Blocked by the content management policy (content_filter).")
    script = {"secret one": ("bug", refused, 'secret\'s "reply"'), "secret two": ("billing", "bug", "bug")}
    folder, _ = scripted_run(tmp_path, script)
    assert all(each in page(folder).details.text for each in ("rows.csv", "secret"))
    without = page(folder, "--no-text")
    assert [each.text for each in without.details("li")] == [
        "custom, First: the server refused 1 of 2 prompts, which count as wrong…",
        "custom, Last: 1 of 2 outputs name no single label…",
    ]
    assert not re.search("secret|rows.csv", str(without))


def test_no_text_leaves_out_options_and_the_wordings_that_were_compared(tmp_path, brisk_model, page):
    rows = [
        {"q": f"secret {at}", "options": [f"secret {at}a", f"secret {at}b"], "gold": f"secret {at}a"}
        for at in range(12)
    ]
    (tmp_path / "secret.jsonl").write_text("\n".join(map(json.dumps, rows)))
    template = "templates: {plain: {input: '{q}', demonstration: '{input}: {target}'}}"
    (task := tmp_path / "quiz.yaml").write_text(
        f"{template}\nsources: {{files: {{train: secret.jsonl, test: secret.jsonl, target: gold, choices: options}}}}"
    )
    systems = ["A secret system prompt.", "Another secret."]
    api.analyze("template", task, "bm25", k=1, system=systems, model=brisk_model, out=tmp_path / "a")
    assert all(each in str(page(tmp_path / "a")) for each in (*systems, "secret 3a"))
    assert "secret" not in str(page(tmp_path / "a", "--no-text"))


def test_a_tasks_own_data_files_are_named_without_their_folder(tmp_path, brisk_model, page):
    api.evaluate(tmp_path / write_task(tmp_path, "one"), "random", model=brisk_model, k=1, out=tmp_path / "run")
    shown = str(page(tmp_path / "run"))
    assert "one.csv, line 2" in shown and str(tmp_path) not in shown


def test_a_path_is_not_shortened_within_a_closing_tag():
    assert shortener(["/tab"])("<table>/tab</table>") == "<table>tab</table>"


def test_the_page_names_no_other_file_and_no_path_of_this_machine(scripted, page):
    shown = page(scripted[0])
    assert {each["href"][0] for each in shown("a")} == {"#"}
    assert not re.search(r"https?:|url\(|@import", str(shown)) and not shown.select("[src]")
    assert str(scripted[0].parent) not in str(shown)


def test_it_replaces_its_own_page_and_nothing_else(scripted, tmp_path):
    out = tmp_path / "new" / "page.html"
    first = api.report(scripted[0], out).read_bytes()
    assert api.report(scripted[0], out).read_bytes() == first
    for content in (first.replace(b"<h1>", b"<h1>Mine: "), b"<p>my page</p>", b"\xff\xfe"):
        out.write_bytes(content)
        assert "is not replaced" in kshot("report", scripted[0], "--out", out, fails=True).stderr
        assert (out.read_bytes(), list(out.parent.iterdir())) == (content, [out])


def test_bad_input_is_named(scripted, tmp_path):
    def refusal(source, out="page.html"):
        return kshot("report", source, "--out", tmp_path / out, fails=True).stderr

    assert "ends in .html" in refusal(scripted[0], "run.json")
    assert "There are no results" in refusal(tmp_path)
    assert "Did you mean core" in refusal("coree")
    assert "Give one board's" in refusal(FORMATS / "1" / "results")
    assert "is a file" in refusal(scripted[0] / "run.json")
    assert not list(tmp_path.glob("*.*"))
