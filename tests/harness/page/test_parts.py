"""Generated answers, part by part, and the cautions that a page repeats."""

import pytest

import kshot
from kshot.inspection.parts import side_by_side

from samples import POOL
from scripted import SCRIPT, scripted_run


def test_of_several_references_the_closest_is_shown():
    assert side_by_side("the red door", ["a blue car", "the red gate"], "text") == ("the red door", "the red gate")


def test_a_call_is_compared_by_its_arguments_and_what_cannot_be_read_as_it_stands():
    gold = '{"name": "book", "arguments": {"to": "Oslo", "n": 2}}'
    assert side_by_side(gold, [gold], "call") == ('book.n: 2\nbook.to: "Oslo"',) * 2
    assert side_by_side('{"to": ', ['{"to": 1}'], "json") == ('{"to": ', '{"to": 1}')


@pytest.mark.parametrize(
    ("metric", "script", "expected"),
    [
        (
            "set-f1",
            {"fly to Oslo": ("fear, joy", "joy", "fear, joy"), "tea please": ("joy", "joy, fear", "none")},
            {
                ("fear", "First"): (1, 0, 1),
                ("joy", "First"): (2, 2, 0),
                ("fear", "Last"): (1, 1, 0),
                ("joy", "Last"): (2, 1, 0),
            },
        ),
        (
            "json-f1",
            {
                "fly to Oslo": ('{"a": {"secret": 1}}', '{"a": {"secret": 1.0}}', '{"a": {"secret": 2}}'),
                "tea please": ('{"a": {"secret": 3}}', "{", '{"a": {"secret": 3}}'),
            },
            {("a.secret", "First"): (2, 1, 0), ("a.secret", "Last"): (2, 1, 0)},
        ),
    ],
)
def test_recall_by_label_and_by_field(tmp_path, metric, script, expected):
    folder, _ = scripted_run(tmp_path, script, kind="generation", metrics=[metric])
    parts = kshot.error_analysis(folder).to_dict()["tasks"][0]["parts"]
    assert {
        (each["part"], each["retriever"]): (each["n"], each["right"], each["unwanted"]) for each in parts
    } == expected
    assert "Recall by" in kshot.report(folder, tmp_path / "a.html").read_text()
    assert "secret" not in kshot.report(folder, tmp_path / "b.html", text=False).read_text()


def test_a_warning_about_the_data_is_on_the_page_unless_that_has_no_text(tmp_path, caplog):
    folder, _ = scripted_run(tmp_path, SCRIPT, [*POOL, ("one more invoice", "biling")])
    assert "biling" in caplog.text
    cautions = (
        kshot.report(folder, tmp_path / "a.html")
        .read_text()
        .partition('class="cautions"')[2]
        .partition("</details>")[0]
    )
    assert "biling" in cautions and str(tmp_path) not in cautions
    assert "pool.csv" not in kshot.report(folder, tmp_path / "b.html", text=False).read_text()
