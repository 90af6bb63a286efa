"""All rows are model-written."""

import csv
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.data.files import Files
from kshot.data.pattern import fill
from kshot.errors import KshotError
from kshot.loading.own import load_files
from kshot.settings import DataSettings

REVIEWS = [("warm", "good"), ("dull", "bad"), ("NA", "good"), ("null", "bad"), ("None", "good"), ("slow", "bad")]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")

    def write(name, header, rows):
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return folder / name

    def load(pool, test=None, header=("text", "label"), settings=None, **options):
        options = {"input": "text", "target": "label", "eval": test and write("eval.csv", header, test)} | options
        return load_files(Files(str(write("pool.csv", header, pool)), **options), settings or DataSettings())

    return load


def numbered(answers):
    return [(f"row {number}", answer) for number, answer in enumerate(answers)]


def shown(task):
    return fill(task.template.demonstration, {"input": task.pool[0].text, "target": task.pool[0].target})


def test_two_files_make_a_task_with_cells_as_typed(load):
    task = load(REVIEWS, [("fine", "good")])
    assert (task.name, task.source, task.definition.kind) == ("custom", "files", "classification")
    assert [(demo.text, demo.target) for demo in task.pool] == REVIEWS
    assert [(row.query.text, row.query.choices, row.references) for row in task.rows] == [
        ("fine", ("bad", "good"), ("good",))
    ]
    assert [metric.name for metric in task.metrics] == ["accuracy", "macro-f1"]
    assert shown(task) == "Text: warm\nLabel: good"


def test_a_semicolon_file_with_a_byte_order_mark_and_other_headers_is_the_same_task(load, tmp_path):
    path = tmp_path / "saved.csv"
    path.write_text("Reviews;\n TEXT;Label \n;\n" + "\n".join(map(";".join, REVIEWS)), "utf-8-sig", newline="\r\n")
    saved, clean = load_files(Files(path, "Text", "LABEL"), DataSettings()), load(REVIEWS)
    assert (saved.definition, saved.pool) == (clean.definition, clean.pool)
    assert [row.query for row in saved.rows] == [row.query for row in clean.rows]


def test_columns_and_cells_that_look_like_slots_are_text(load):
    header = ["{input2}", "first_name}", "{target}"]
    rows = [("{input2}", "", "{input}"), ("b", "c", "d")]
    task = load(rows, rows, header, input=header[:2], target=header[2])
    assert shown(task) == "{input2}: {input2}\nFirst name}: \n{target}: {input}"


def test_one_file_is_split_by_its_seed_and_not_by_its_order(load):
    def held_out(rows, seed):
        task = load(rows, split_seed=seed)
        assert (len(task.pool), len(task.rows), task.twins) == (80, 20, {})
        return {row.query.text for row in task.rows}

    rows = numbered("ab" * 25) * 2
    assert held_out(rows, 0) == held_out(rows[::-1], 0) != held_out(rows, 1)


def test_the_same_rows_on_both_sides_are_known_as_twins(load):
    task = load(REVIEWS[:4], REVIEWS[:4])
    assert [[task.pool[at].text for at in task.twins[row.query.id]] for row in task.rows] == [
        [row.query.text] for row in task.rows
    ]


@pytest.mark.parametrize(
    ("answers", "kind", "other"),
    [
        ([f"intent_{n}" for n in range(77)] * 3, "classification", "generation"),
        (["1", "2", "3", "-1"] * 2, "classification", "generation"),
        (["Paris", "Rome", "Oslo", "Bern"], "generation", "classification"),
        ([str(n) for n in range(300)] * 2, "generation", "classification"),
        (["a long answer " * 5, "another one"] * 3, "generation", "classification"),
    ],
)
def test_the_kind_is_guessed_aloud_and_can_be_overruled(load, caplog, answers, kind, other):
    caplog.set_level(logging.INFO, "kshot")
    rows = numbered(answers)
    assert load(rows, rows).definition.kind == kind
    assert f"taken to be {kind}" in caplog.text
    assert f"--kind {other}" in caplog.text
    task = load(rows, rows, kind=other)
    assert task.definition.kind == other
    assert [demo.target for demo in task.pool] == [answer.strip() for answer in answers]


@given(st.permutations(["Very good", "Very good", "very  GOOD ", "BAD", "bad", "1.0", "1.00", "1"]))
def test_spellings_of_a_label_are_one_label_in_any_order(load, answers):
    task = load(numbered(answers), numbered(["VERY GOOD"] * 3))
    assert task.definition.labels == ["1", "bad", "Very good"]
    assert sorted(demo.target for demo in task.pool) == ["1"] * 3 + ["Very good"] * 3 + ["bad"] * 2
    assert task.rows[0].references == ("Very good",)


def test_merged_spellings_and_unseen_labels_are_reported(load, caplog):
    task = load(REVIEWS, [("a", "GOOD"), ("b", "mixed")])
    assert task.definition.labels == ["bad", "good", "mixed"]
    assert "'GOOD' as 'good'" in caplog.text
    assert "no pool row has: 'mixed'" in caplog.text
    assert "eval.csv, line 3" in caplog.text


def test_unicode_forms_of_a_label_are_one_but_a_full_stop_is_only_reported(load, caplog):
    rows = numbered(["café", "café", "cafe\u0301", "ok", "\uff4f\uff4b", "ok\u200b", "ok."])
    assert load(rows, rows).definition.labels == ["café", "ok", "ok."]
    assert "'ok.' and the same without the full stop" in caplog.text


def test_the_cap_on_new_tokens_comes_from_the_pool_alone(load):
    def cap(pool, gold, **options):
        return load(numbered(pool), [("q", gold)], kind="generation", **options).definition.decoding.max_new_tokens

    assert 30 < cap(["a " * 30], "b") == cap(["a " * 30], "b " * 300) < 60
    assert cap(["a " * 30] * 200 + ["a " * 400], "b") < 60
    assert cap(["a " * 3000], "b") == 512
    assert cap(["a"], "b", max_new_tokens=700) == 700


@given(st.lists(st.lists(st.sampled_from(["a", " ", "\n", "#", "\n###"])).map("".join).filter(str.strip), min_size=2))
def test_a_model_that_copies_the_format_produces_every_target_whole(load, answers):
    task = load(numbered(answers[1:]), numbered(answers[:1]), kind="generation")
    (stop,) = task.definition.decoding.stop
    for answer in map(str.strip, answers):
        assert f" {answer}{task.template.separator}Text:".partition(stop)[0] == f" {answer}"


def test_an_evaluation_label_of_minus_one_is_refused_unless_the_pool_uses_it(tmp_path):
    def load(pool):
        (tmp_path / "pool.csv").write_text("text,label\n" + pool)
        (tmp_path / "rows.csv").write_text("text,label\nc,1\nd,-1\n")
        files = Files(tmp_path / "pool.csv", "text", "label", eval=tmp_path / "rows.csv", kind="classification")
        return load_files(files, DataSettings())

    assert load("a,1\nb,-1\n").definition.labels == ["-1", "1"]
    with pytest.raises(KshotError, match=r"rows.csv, line 3: the label is -1"):
        load("a,1\nb,0\n")


def test_metrics_suit_the_answers(load):
    sentences = numbered([f"this is sentence number {n} here" for n in range(5)])
    assert load(sentences).metrics[0].name == "rouge-l"
    assert load(numbered("abcde")).metrics[0].name == "exact-match"


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (REVIEWS, {"settings": DataSettings(data="hub")}, "`--data` is for named tasks"),
        (REVIEWS, {"settings": DataSettings(template="udr")}, "`--template` is for named tasks"),
        (REVIEWS, {"target": "lable"}, r"pool\.csv: Unknown column 'lable'. Did you mean label"),
        (REVIEWS, {"input": ["text", "Label"]}, "name a column twice"),
        (REVIEWS, {"input": []}, "Name the input's column"),
        (REVIEWS, {"kind": "classify"}, "Did you mean classification"),
        (REVIEWS, {"max_new_tokens": 0}, "1 or more"),
        ([*REVIEWS, ("unlabelled", " ")], {}, r"pool\.csv, line 8: column 'label' is empty"),
        (numbered("aaaaa"), {"kind": "classification"}, "needs two"),
        (REVIEWS[:1], {}, "cannot be split"),
        ([], {}, "no rows"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(load, rows, options, message):
    with pytest.raises(KshotError, match=message):
        load(rows, **options)
