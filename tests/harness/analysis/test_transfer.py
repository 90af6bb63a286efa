import weakref

import pytest

from kshot.models import weights
from kshot.results.restore import model_settings
from kshot.results.storage import read_run

import tiny
from samples import inspected, kshot


@pytest.mark.slow
def test_the_second_model_scores_the_selections_made_with_the_first(
    analyze, run, out, tmp_path, brisk_model, other_model
):
    found = analyze("transfer", "-r", "random", "-r", "cone", "-k", 2, "--model", other_model)
    rows = inspected(out)
    first, second = rows[:12], rows[12:]
    assert [row["demos"] for row in first] == [row["demos"] for row in second]
    for model, alike in ((brisk_model, True), (other_model, False)):
        run("-r", "random", "-r", "cone", "-k", 2, "--model", model)
        assert ([row["demos"] for row in inspected(tmp_path / "out")] == [row["demos"] for row in second]) == alike
    plain, row = tiny.PlainLoop(other_model), second[-1]
    assert row["logprobs"] == pytest.approx([plain.logprob(row["prompt"], each) for each in row["choices"]], abs=1e-4)
    models = [brisk_model] * 2 + [other_model] * 2
    assert [row["model"] for row in found["results"]] == models
    assert [model_settings(record).model for record in read_run(out)] == models
    assert "For cone, brisk" in (out / "report.md").read_text()
    under = [record.result.selected_under for record in read_run(out)]
    assert [each and each.protocol.model for each in under] == [None, None, None, brisk_model]
    kshot("verify", out, "--level", "reproduced")


@pytest.mark.slow
def test_one_model_is_in_memory_at_a_time(analyze, other_model, monkeypatch):
    load, loaded, others_alive = weights.load, [], []

    def watched(*arguments):
        others_alive.append(sum(each() is not None for each in loaded))
        loaded.append(weakref.ref(model := load(*arguments)))
        return model

    monkeypatch.setattr(weights, "load", watched)
    analyze("transfer", "-r", "cone", "-k", 2, "--limit", 2, "--model", other_model)
    assert others_alive == [0, 0]


def test_a_second_model_that_cannot_be_used_is_found_before_the_first_runs(analyze, other_model, cache):
    message = analyze("transfer", "-r", "bm25", "--max-tokens", 300, "--model", other_model, fails=True)
    assert "above the model's context" in message
    assert not list(cache.glob("answers*"))
