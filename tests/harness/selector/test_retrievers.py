"""The retrievers that bring more to a selector than vectors: a fit, a second model, a server, or rules of their day."""

from contextlib import closing

import pytest

import kshot
from kshot import Query, Selector
from kshot.plugin.ridge import KernelRidge
from kshot.results.storage import read_run

from loopback import Loopback, Reply
from samples import POOL, ROWS


def assert_as_scored(selector, run):
    (record,) = read_run(run)
    new = [row for row in record.texts if row.input in dict(ROWS)]
    assert new and [[selector.prompt(Query(row.id, row.input))] for row in new] == [row.prompts for row in new]


@pytest.mark.slow
@pytest.mark.parametrize(
    "retriever", ["hybrid:encoder={},query_prefix=q: ", "rerank", "fixed", "fixed:by=clusters,encoder={}", "balanced"]
)
def test_the_prompts_are_the_runs(exported, tmp_path, tiny_encoder, retriever):
    assert_as_scored(exported(retriever.format(tiny_encoder)), tmp_path / "run")


def test_fitted_loads_and_predicts_without_fitting(run, tmp_path, tiny_encoder, monkeypatch):
    run("-r", f"fitted:encoder={tiny_encoder}", "-k", 3, rows=ROWS + POOL[::2])
    assert read_run(tmp_path / "out")[0].result.method.folds
    kshot.export(tmp_path / "out", tmp_path / "selector")
    with monkeypatch.context() as patch:
        patch.delattr(KernelRidge, "_regularised")
        selector = Selector.load(tmp_path / "selector")
        assert_as_scored(selector, tmp_path / "out")
        assert selector.predict(["my parcel has not come"])[0].label == "delivery"
    selector.add([("reset my password", "account"), ("I forgot my password", "account")])
    assert selector.examples("forgot password", k=1) == [("I forgot my password", "account")]


def test_a_served_encoder_is_asked_only_about_queries_and_needs_no_torch(exported, tmp_path, monkeypatch):
    def letters(call):
        rows = [[text.count(letter) + 1 for letter in "aceginprs"] for text in call.body["input"]]
        return Reply(200, {"data": [{"embedding": row} for row in rows]})

    with closing(Loopback()) as first, closing(Loopback()) as moved:
        first.respond = moved.respond = letters
        monkeypatch.setenv("KSHOT_ENCODER_URL", first.url)
        exported("sbert:encoder=server:m")
        monkeypatch.setenv("KSHOT_ENCODER_URL", moved.url)
        assert_as_scored(Selector.load(tmp_path / "selector"), tmp_path / "run")
    assert not {text for call in moved.calls for text in call.body["input"]} & {text for text, _ in POOL}
    required = (tmp_path / "selector" / "requirements.txt").read_text()
    assert "httpx==" in required and "torch" not in required
