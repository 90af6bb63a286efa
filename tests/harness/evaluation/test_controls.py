"""The controls: what a run's pool predicts without the model."""

from random import Random

import pytest

from kshot import predictor
from kshot.results.storage import read_run, record_folders

from boards import edit_json, read_samples, write_samples
from samples import POOL, ROWS, guesses_of, inspected, kshot


def predictions(record):
    return {name: [each.prediction for each in outcomes] for name, outcomes in guesses_of(record).items()}


def test_the_majority_label_and_a_classifier_stand_beside_every_retriever(run, tmp_path):
    run("-r", "zero-shot", "-r", "bm25", "-k", 2, pool=[*POOL, ("the app is frozen", "bug")], rows=ROWS[:5])
    for record in read_run(tmp_path / "out"):
        assert predictions(record)["majority"] == ["bug"] * 5
        assert record.result.controls == {"majority": 2 / 5, "classifier": 1}
    assert list(predictions(record)) == ["majority", "classifier", "vote"]


def test_only_a_retriever_that_opens_an_encoder_has_a_classifier_with_it(run, tmp_path, tiny_encoder, monkeypatch):
    fitted, real = [], predictor.Classifier
    monkeypatch.setattr(predictor, "Classifier", lambda *given: fitted.append(given[2]) or real(*given))
    run("-r", "random", "-r", f"sbert:encoder={tiny_encoder}", "-r", "bm25", "--seed", 0, "--seed", 1, "-k", 2)
    for record in read_run(tmp_path / "out"):
        assert ("classifier+encoder" in record.result.controls) == record.result.method.retriever.startswith("sbert")
    assert fitted == [None, str(tiny_encoder)]


def test_the_classifier_does_not_learn_from_a_querys_own_row(run, tmp_path):
    random = Random(0)
    rows = [(f"{random.getrandbits(60):x}", random.choice("abcd")) for _ in range(80)]
    scores = []
    for options in ([], ["--allow-overlap"]):
        run("-r", "zero-shot", *options, pool=rows, rows=rows)
        scores.append(read_run(tmp_path / "out")[0].result.controls["classifier"])
    assert scores[0] < 0.45
    assert scores[1] == 1


def test_under_a_budget_the_controls_know_only_the_labelled_rows(run, tmp_path):
    run("-r", "bm25", "--budget", 1, "-k", 1)
    (record,) = read_run(tmp_path / "out")
    assert predictions(record)["classifier"] == predictions(record)["majority"] == predictions(record)["vote"]
    kshot("verify", tmp_path / "out", "--level", "reproduced")


@pytest.mark.parametrize("order", ["best-last", "best-first", "random"])
def test_the_copy_is_the_answer_of_the_best_demonstration_in_any_order(run, tmp_path, order):
    pool = [(f"word{n} " * 3 + "shared", f"answer {n}") for n in range(6)]
    rows = [(f"word{n} shared", "answer 1") for n in range(4)]
    run("-r", "bm25", "-k", 3, "--kind", "generation", "--max-new-tokens", 2, "--order", order, pool=pool, rows=rows)
    (record,) = read_run(tmp_path / "out")
    assert predictions(record) == {"copy": [f"answer {row['input'][4]}" for row in inspected(tmp_path / "out")]}
    assert record.result.controls == {"copy": 1 / 4}
    kshot("verify", tmp_path / "out")


def test_forged_controls_are_caught(run, tmp_path):
    run("-r", "bm25", "-k", 2)
    (folder,) = record_folders(tmp_path / "out")
    honest = read_samples(folder)

    def fault(*options, **forged):
        write_samples(folder, [each | {"controls": each["controls"] | forged} for each in honest])
        return kshot("verify", tmp_path / "out", *options, fails=True).output

    assert "a control does not follow from the pool" in fault(majority=2)
    assert "a control does not follow from the pool" in fault(classifier=9)
    assert "its classifier is not what its rows give" in fault(classifier=0)
    edit_json(folder / "result.json", lambda result: result["controls"].update(classifier=1 / 3))
    assert "a classifier predicts otherwise" in fault("--level", "reproduced", classifier=0)
