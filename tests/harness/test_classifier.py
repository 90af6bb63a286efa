"""Confidences, declared labels and abstaining, as a selector and a run give them."""

import json
from random import Random
from statistics import fmean
from unittest.mock import patch

import pytest

import kshot
from kshot import KshotError, Selector
from kshot.results.storage import read_run

from samples import POOL, ROWS, guesses_of, wordy, write_csv


def noisy(count, seed):
    """A row's first word names its label: always for `sure`, and in 6 of 10 rows for `maybe`."""
    random, rows = Random(seed), []
    for filler in wordy(count, seed, words=2):
        cue, named, other = random.choice(["sure", "maybe"]), *random.sample("ab", 2)
        rows.append((f"{cue}{named * 5} {filler}", named if cue == "sure" or random.random() < 0.6 else other))
    return rows


@pytest.mark.parametrize("retriever", ["random", "fitted:encoder=none"])
def test_a_confidence_is_the_chance_of_being_right_whichever_retriever_builds_the_prompts(retriever):
    selector, texts = Selector.fit(noisy(600, 0), retriever), [text for text, _ in noisy(200, 1)]
    guesses = dict(zip(texts, selector.predict(texts), strict=True))
    sure, maybe = ({text: guesses[text] for text in texts if text.startswith(cue)} for cue in ("sure", "maybe"))
    assert all(guess.label == text[4] for text, guess in sure.items())
    assert fmean(guess.confidence for guess in sure.values()) > 0.9
    assert fmean(guess.confidence for guess in maybe.values()) == pytest.approx(0.6, abs=0.08)


def test_copies_of_rows_do_not_make_random_labels_look_learnable():
    random = Random(0)
    rows = [(text, random.choice("abcd")) for text in wordy(100, words=12)]
    selector = Selector.fit([(f"{text} #{ticket}", label) for ticket in range(3) for text, label in rows])
    assert fmean(guess.confidence for guess in selector.predict(wordy(50, seed=1, words=12))) < 0.4


def test_a_written_answer_that_the_pool_cannot_hold_gets_little_confidence_and_a_recurring_one_much():
    fillers = wordy(230, words=1)
    rows = [(f"call {name}", f"call({name})") for name in fillers[:100]]
    rows += [(f"stop the music {filler}", "stop(music)") for filler in fillers[100:200]]
    selector = Selector.fit(rows, kind="generation")
    unheard, known = selector.predict([f"call {fillers[-1]}", f"stop the music {fillers[-2]}"])
    assert unheard.confidence < 0.2 and known.label == "stop(music)" and known.confidence > 0.8


def test_adding_and_removing_rows_updates_the_fit_and_a_saved_selector_answers_the_same(tmp_path):
    selector, texts = Selector.fit(noisy(200, 0), "fitted:encoder=none"), [text for text, _ in noisy(20, 1)]
    selector.save(tmp_path / "first")
    selector = Selector.load(tmp_path / "first")
    with patch("scipy.linalg.inv", side_effect=AssertionError("It was fitted anew")):
        selector.add([("reset my password", "account"), ("my password is lost", "account")])
        assert selector.predict(["password reset"])[0].label == "account"
        selector.save(tmp_path / "second")
        loaded = Selector.load(tmp_path / "second")
        assert (loaded.predict(texts), loaded.select(texts)) == (selector.predict(texts), selector.select(texts))
        selector.remove([demo.id for demo in selector.pool[-2:]])
        assert selector.predict(["password reset"])[0].label in "ab"


def test_a_removed_rows_words_are_in_no_saved_array(tmp_path):
    rows = [(f"call {name}", f"call({name})") for name in wordy(30, words=1)]
    selector = Selector.fit([*rows, ("hunter2 is my password", "note()")], "fitted:encoder=none", kind="generation")
    selector.save(tmp_path / "before")
    selector.remove([selector.pool[-1].id])
    selector.save(tmp_path / "after")
    before, after = (next(tmp_path.glob(f"{name}/*/arrays.safetensors")).read_bytes() for name in ("before", "after"))
    assert b"hunter2" in before and b"hunter2" not in after


def test_a_fitted_selector_knows_declared_labels_and_abstains(tmp_path):
    labels = {"billing": "", "account": "reset a password or change a user name"}
    Selector.fit(POOL, labels=labels, abstain="other").save(tmp_path)
    selector = Selector.load(tmp_path)
    guesses = selector.predict(["reset my password, change my user name", "my parcel has not come", "zzz qqq"])
    assert [guess.label for guess in guesses] == ["account", "delivery", "other"]
    assert "- account: reset a password" in selector.prompt(
        "hello"
    ) and "- other: the input fits none" in selector.prompt("hello")
    assert selector.parse("Other.") == "other"


LABEL_FILES = {
    "labels.txt": "billing\nBug\ndelivery\n\naccount: reset a password\n",
    "labels.yaml": "billing:\nbug:\ndelivery:\naccount: reset a password\n",
    "labels.csv": "label,description\nbilling,\nbug,\ndelivery,\naccount,reset a password\n",
    "labels.json": json.dumps(["billing", "bug", "delivery", "account"]),
    "bare.csv": "billing\nbug\ndelivery\naccount\n",
}


@pytest.fixture
def files(tmp_path):
    def files(name, content, **options):
        (tmp_path / name).write_text(content)
        rows = [*ROWS, ("my account", "account"), ("zzz qqq", "other")]
        paths = write_csv(tmp_path / "pool.csv", POOL), write_csv(tmp_path / "rows.csv", rows)
        return kshot.Files(paths[0], "text", "label", eval=paths[1], labels=tmp_path / name, **options)

    return files


@pytest.mark.parametrize("name", LABEL_FILES)
def test_a_run_offers_labels_without_rows_and_its_classifier_gives_them(name, files, tmp_path, brisk_model, caplog):
    kshot.evaluate(
        files(name, LABEL_FILES[name], abstain="Other"), "bm25", model=brisk_model, k=1, out=tmp_path / "out"
    )
    (record,) = read_run(tmp_path / "out")
    assert record.texts[0].labels == ["account", "billing", "bug", "delivery", "other"]
    assert "- other: the input fits none" in record.texts[0].prompts[0]
    guessed = {outcome.references[0]: outcome.prediction for outcome in guesses_of(record)["classifier"]}
    assert (guessed["account"], guessed["other"]) == ("account", "other")
    assert "no pool row has" not in caplog.text
    assert kshot.verify(tmp_path / "out").passed
    assert kshot.export(tmp_path / "out").predict(["zzz qqq"])[0].label == "other"


@pytest.mark.parametrize(
    ("content", "options", "fault"),
    [
        ("billing\nbugs\ndelivery\naccount\nother", {}, "line 5: 'bug' is not in .*labels.txt.*Did you mean bugs"),
        ("bug\nBug", {}, "'Bug' twice"),
        ("bug", {"kind": "generation"}, "is for answers that are labels"),
        ("bug", {"answers": "set", "abstain": "none"}, "one label each"),
    ],
)
def test_a_mistake_in_the_declared_labels_is_named(files, content, options, fault):
    with pytest.raises(KshotError, match=fault):
        kshot.dry_run(files("labels.txt", content, **options), "bm25")


def test_a_run_on_sets_measures_the_classifier_and_keeps_its_confidences(tmp_path, brisk_model):
    sets = {"glad": "joy", "thanks": "thanks", "glad thanks": "joy, thanks"}
    rows = [(f"{cue} {filler}", sets[cue]) for cue, filler in zip([*sets] * 20, wordy(60, words=1), strict=True)]
    task = kshot.Files(write_csv(tmp_path / "rows.csv", rows), "text", "label", answers="set")
    kshot.evaluate(task, "random", model=brisk_model, k=1, out=tmp_path / "out")
    (record,) = read_run(tmp_path / "out")
    assert record.result.controls["classifier"] > 0.9 > record.result.controls["copy"]
    assert all(sample.confidences["classifier"] >= sample.confidences["copy"] for sample in record.samples)
    assert kshot.verify(tmp_path / "out", "reproduced").passed
