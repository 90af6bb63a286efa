"""The error analysis, from Python and from `kshot inspect --errors`."""

import json
import random
import shutil

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

import kshot as api
from kshot.inspection import pool
from kshot.plugin.kernel import Mix, TextKernel

from samples import POOL, kshot, write_csv
from scripted import SCRIPT, WRITTEN, First, scripted_run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scripted_run(tmp_path_factory.mktemp("scripted"))[0]


def analysed(folder, **filters):
    (task,) = api.error_analysis(folder, **filters).to_dict()["tasks"]
    return task


def inputs(folder, ids):
    return {row["input"] for row in api.inspect(folder, ids=ids)}


def test_recall_is_by_label_and_retriever(folder):
    recall = {(each["retriever"], each["label"]): (each["right"], each["n"]) for each in analysed(folder)["recall"]}
    assert recall == {
        **{("First", "billing"): (3, 3), ("First", "bug"): (1, 3), ("First", "delivery"): (0, 3)},
        **{("Last", "billing"): (1, 3), ("Last", "bug"): (2, 3), ("Last", "delivery"): (3, 3)},
    }
    assert "With First, no row of “delivery” (3 rows) is right." in repr(api.error_analysis(folder))


def test_the_commonest_confusion_is_first_and_an_unreadable_reply_is_no_label(folder):
    found = [
        (each["gold"], each["prediction"], each["retriever"], each["n"]) for each in analysed(folder)["confusions"]
    ]
    assert found[:3] == [
        ("bug", "billing", "First", 2),
        ("bug", "billing", "Last", 1),
        ("billing", "delivery", "Last", 2),
    ]
    assert set(found[3:]) == {("delivery", said, "First", 1) for said in ("billing", "bug", None)}


def test_the_wins_are_against_the_first_retriever_named(folder):
    (wins,), texts = analysed(folder)["wins"], list(SCRIPT)
    assert (wins["retriever"], wins["baseline"], wins["both_right"], wins["both_wrong"]) == ("Last", "First", 2, 1)
    assert inputs(folder, wins["won"]) == {texts[4], *texts[6:]}
    assert inputs(folder, wins["lost"]) == set(texts[1:3])
    (reverse,) = analysed(folder, retrievers=["Last", "First"])["wins"]
    assert (reverse["baseline"], reverse["won"], reverse["lost"]) == ("Last", wins["lost"], wins["won"])


def test_seeds_add_up(tmp_path):
    task = analysed(scripted_run(tmp_path, seeds=[0, 1])[0])
    assert {(each["n"], each["recall"]) for each in task["recall"] if each["label"] == "billing"} == {
        (6, 1),
        (6, 1 / 3),
    }
    assert len(task["wins"][0]["won"]) == 8


@pytest.mark.parametrize("metric", ["rouge-l", "bleu-1"])
def test_in_generation_the_higher_score_wins_a_row(tmp_path, metric):
    folder, _ = scripted_run(tmp_path, WRITTEN, kind="generation", metrics=[metric])
    (wins,) = (task := analysed(folder))["wins"]
    assert (inputs(folder, wins["won"]), inputs(folder, wins["lost"])) == ({"fly to Oslo"}, {"ring Ann"})
    assert (wins["both_wrong"], task["recall"], task["contradicted"]) == (1, [], [])


def test_a_row_that_is_always_shown_is_not_blamed(folder):
    assert analysed(folder)["misleading"] == []


class ByWord(First):
    def select(self, queries, k):
        return [[0 if "parcel" in query.text or "again" in query.text else 5] for query in queries]


def test_the_row_that_goes_with_wrong_answers_is_found(tmp_path):
    (found,) = analysed(scripted_run(tmp_path, retrievers=[ByWord])[0])["misleading"]
    assert found == {"id": "pool-1", "input": POOL[0][0], "target": "billing", "shown": 3, "wrong": 3, "copied": 2}


@pytest.fixture(scope="module")
def planted():
    words = {"billing": "invoice refund charge card fee", "bug": "crash error freeze glitch app"}
    words["delivery"], draw = "parcel courier address box van", random.Random(0)
    rows = [(f"{' '.join(draw.sample(words[label].split(), 3))} {at}", label) for at, label in enumerate([*words] * 20)]
    return [*rows[:7], (rows[7][0], "delivery"), *rows[8:]]


def test_a_planted_label_is_found_with_the_margin_of_a_fit_without_it(tmp_path, planted):
    (found,) = analysed(scripted_run(tmp_path, pool=planted)[0])["contradicted"]
    assert (found["id"], found["target"], found["suggested"], found["shown"]) == ("pool-8", "delivery", "bug", 0)
    assert planted[int(found["neighbour"].removeprefix("pool-")) - 1][1] == "bug"
    K, rest = (
        TextKernel([text for text, _ in planted], None, None).among(np.arange(60), Mix()),
        np.delete(np.arange(60), 7),
    )
    Y = np.array([[label == each for each in ("bug", "delivery")] for _, label in planted], dtype=float)
    fit = KernelRidge(alpha=0.3, kernel="precomputed").fit(K[np.ix_(rest, rest)], Y[rest] - Y.mean(axis=0))
    bug, delivery = fit.predict(K[[7]][:, rest])[0] + Y.mean(axis=0)
    assert found["margin"] == pytest.approx(bug - delivery)


def test_a_large_pool_is_checked_in_parts(tmp_path, planted, monkeypatch):
    monkeypatch.setattr(pool, "_ROWS_AT_ONCE", 30)
    assert analysed(scripted_run(tmp_path, pool=planted)[0])["contradicted"][0]["id"] == "pool-8"


def test_without_the_data_the_rows_that_were_shown_are_still_known(tmp_path, caplog):
    folder, _ = scripted_run(tmp_path, retrievers=[ByWord])
    (tmp_path / "pool.csv").unlink()
    task = analysed(folder)
    assert (task["whole_pool"], task["misleading"][0]["input"]) == (False, POOL[0][0])
    assert "only the pool rows that the prompts showed" in caplog.text


def test_what_the_run_said_about_its_data_is_not_said_again(tmp_path, planted, brisk_model):
    files = ["--pool", write_csv(tmp_path / "all.csv", planted), "--input", "text", "--target", "label"]
    assert (
        "Split" in kshot("run", *files, "-r", "random", "-k", 1, "--model", brisk_model, "--out", tmp_path / "a").stderr
    )
    assert kshot("inspect", tmp_path / "a", "--errors").stderr == ""


def test_settings_that_differ_are_not_taken_for_seeds(tmp_path):
    for k in (1, 2):
        folder, _ = scripted_run(tmp_path, retrievers=[First], k=k)
    assert {each["retriever"] for each in analysed(folder / "custom")["recall"]} == {"First, k=1", "First, k=2"}
    scripted_run(tmp_path, retrievers=[First], limit=4)
    assert "from several commands" in kshot("inspect", folder / "custom", "--errors", fails=True).stderr


def test_a_shortlist_is_such_a_setting(tmp_path):
    for shortlist in (False, True):
        folder, _ = scripted_run(tmp_path, retrievers=[First], shortlist=shortlist)
    names = {each["retriever"] for each in analysed(folder / "custom")["recall"]}
    assert names == {"First, shortlist=False", "First, shortlist=True"}


def test_the_command_shows_what_python_returns(folder):
    assert json.loads(kshot("inspect", folder, "--errors", "--jsonl").stdout) == analysed(folder)
    lines = [line.split() for line in kshot("inspect", folder, "--errors").stdout.splitlines()]
    assert ["delivery", "3", "0.0", "100.0"] in lines
    assert ["Last", "First", "4", "2", "2", "1"] in lines
    assert "These are 1 of 3." in kshot("inspect", folder, "--errors", "--limit", 1).stdout
    assert "give only -t and -r" in kshot("inspect", folder, "--errors", "--wrong", fails=True).stderr
    assert "Did you mean Last" in kshot("inspect", folder, "--errors", "-r", "Lost", fails=True).stderr


def test_a_row_that_two_retrievers_answer_is_counted_once(folder):
    assert "6 of 6 matching rows" in kshot("inspect", folder, "--disagree").stderr


def test_rows_by_label_and_unreadable_ones(folder):
    assert [row["output"] for row in api.inspect(folder, unreadable=True)] == ["search me, friend"]
    assert {row["input"] for row in api.inspect(folder, labels="delivery")} == set(list(SCRIPT)[6:])
    assert "Did you mean bug" in kshot("inspect", folder, "--label", "bugs", fails=True).stderr


def test_a_damaged_record_is_named(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    next(copy.rglob("samples.jsonl.gz")).write_bytes(b"{")
    assert "samples.jsonl.gz" in kshot("inspect", copy, "--errors", fails=True).stderr
