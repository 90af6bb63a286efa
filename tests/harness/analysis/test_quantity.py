import json

import pytest
from transformers import AutoTokenizer

import kshot

from samples import inspected

PLUGIN = """
class Window:
    def index(self, pool, context): ...
    def select(self, queries, k):
        return [list(range(k, 2 * k)) for _ in queries]
"""


def test_each_k_is_selected_afresh_and_equals_a_run_with_that_k(analyze, run, out, tmp_path):
    (tmp_path / "window.py").write_text(PLUGIN)
    retrievers = "-r", "bm25", "-r", f"{tmp_path}/window.py:Window"
    found = analyze("quantity", *retrievers, "-k", 3, "-k", 0, "-k", 1)
    assert [row["k"] for row in found["results"]] == [0, 0, 1, 1, 3, 3]
    assert inspected(out / "k=1")[-1]["demos"] == ["pool-2"]
    assert inspected(out / "k=3")[-1]["demos"] == ["pool-6", "pool-5", "pool-4"]
    ordinary = json.loads(run(*retrievers, "-k", 3, "--json").stdout)
    assert ordinary["requests"]["computed"] == 0
    assert all(
        theirs.items() <= ours.items() for theirs, ours in zip(ordinary["results"], found["results"][4:], strict=True)
    )


@pytest.mark.slow
def test_the_match_is_the_smallest_k_that_reaches_the_baselines_best(analyze, out, brisk_model):
    retrievers = "-r", "random", "-r", "bm25", "-r", "zero-shot", "-r", "oracle-leak"
    found = analyze("quantity", "-t", "trec", *retrievers, "--limit", 8, "--pool-size", 30)
    scores = {(row["retriever"], row["k"]): row["score"] for row in found["results"]}
    best = max(scores["random", k] for k in (1, 2, 4, 8))
    expected = {
        name: min((k for k in (1, 2, 4, 8) if scores[name, k] >= best), default=None) for name in ("bm25", "zero-shot")
    }
    assert {match["retriever"]: match["k"] for match in found["matches"]} == expected
    assert not any("oracle-leak" in (row["retriever"], row["baseline"]) for row in found["comparisons"])

    encode, rows = AutoTokenizer.from_pretrained(brisk_model).encode, inspected(out / "k=8", "-r", "bm25")
    sizes = [len(encode(row["prompt"])) + max(row["tokens"]) for row in rows]
    (tokens,) = (row["tokens"] for row in found["results"] if (row["retriever"], row["k"]) == ("bm25", 8))
    assert tokens == pytest.approx(sum(sizes) / len(sizes), abs=1)


def test_the_smallest_k_is_tested_against_the_baselines_largest(analyze, out):
    retrievers = "-r", "random", "-r", "bm25", "-r", "zero-shot", "-r", "oracle-leak"
    sizes = "-k", 0, "-k", 1, "-k", 3, "--limit", 12, "--pool-size", 30
    found = analyze("quantity", "-t", "trec", "-t", "sst5", *retrievers, *sizes)
    scores = {(row["task"], row["retriever"], row["k"]): row["score"] for row in found["results"]}
    trec, sst5 = (scores[task, "bm25", 1] - scores[task, "random", 3] for task in ("trec", "sst5"))
    expected = {("trec", "sst5"): (trec + sst5) / 2, ("trec",): trec, ("sst5",): sst5}
    assert any(expected.values())
    assert {tuple(row["tasks"]): row["difference"] for row in found["with_fewer"]} == pytest.approx(expected)
    sides = [(row["retriever"], row["cell"], row["baseline"], row["baseline_cell"]) for row in found["with_fewer"]]
    assert sides == [("bm25", "k=1", "random", "k=3")] * 3
    assert "| trec | bm25 | k=1 | random's k=3 |" in (out / "report.md").read_text()


def test_a_fixed_set_is_computed_once_however_many_rows_it_serves(analyze, out, brisk_model):
    found = analyze("quantity", "-r", "fixed", "-k", 1, "-k", 3)
    tokenizer, computed = AutoTokenizer.from_pretrained(brisk_model), {}
    for k in (1, 3):
        rows = inspected(out / f"k={k}")
        texts = [tokenizer.encode(row["prompt"] + choice)[:-1] for row in rows for choice in row["choices"]]
        computed[k] = len({tuple(text[:end]) for text in texts for end in range(1, len(text) + 1)}) / len(rows)
    assert {row["k"]: row["computed_tokens"] for row in found["results"]} == pytest.approx(computed, abs=1)
    assert f">{found['results'][-1]['computed_tokens']:,.0f}<" in kshot.report(out, out / "page.html").read_text()
