"""A selector that is fitted on rows: what it chooses, what it refuses, and how it behaves in a server."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

import kshot
from kshot import Demo, KshotError, Query, Selector
from kshot.models.encoder import CachedEncoder

from samples import POOL, ROWS, own_files

TEXTS = [text for text, _ in ROWS]
sentences = st.lists(st.sampled_from(["ant", "bee", "cat", "dog", "eel", "fox", "gnu"]), min_size=1, max_size=5).map(
    " ".join
)


def texts_of(selected):
    return [[demo.text for demo in demos] for demos in selected]


@pytest.fixture
def encoded(monkeypatch):
    """Every text that reaches a sentence encoder."""
    seen, compute = [], CachedEncoder._compute
    monkeypatch.setattr(
        CachedEncoder, "_compute", lambda self, texts, prompt: seen.extend(texts) or compute(self, texts, prompt)
    )
    return seen


@pytest.mark.slow
@given(st.lists(sentences, min_size=1, max_size=12), sentences, st.integers(0, 14), st.integers(1, 12))
def test_rows_fitted_or_added_are_ranked_as_rank_bm25_ranks_them(texts, query, k, fitted):
    rows = [(text, str(at)) for at, text in enumerate(texts)]
    selector = Selector.fit(rows[:fitted], "bm25:variant=okapi")
    selector.add(rows[fitted:])
    scores = BM25Okapi([text.split() for text in texts]).get_scores(query.split())
    [demos] = selector.select([query], k=k)
    assert [scores[int(demo.target)] for demo in demos] == pytest.approx(sorted(scores, reverse=True)[:k])
    assert len({demo.id for demo in selector.pool}) == len(rows)


def test_the_prompt_as_text_as_turns_and_as_pairs():
    selector = Selector.fit([("red {apple}", "fruit"), ("red car", 7), ("sky", "place")], k=2, instruction="Sort.")
    assert selector.prompt("red apple") == (
        "Sort.\n\nInput: red car\nOutput: 7\n\nInput: red {apple}\nOutput: fruit\n\nInput: red apple\nOutput:"
    )
    assert selector.messages("red apple", k=1) == [
        {"role": "user", "content": "Sort.\n\nInput: red {apple}\nOutput:"},
        {"role": "assistant", "content": "fruit"},
        {"role": "user", "content": "Input: red apple\nOutput:"},
    ]
    assert selector.examples("red apple") == [("red car", "7"), ("red {apple}", "fruit")]
    assert selector.prompt("sky", k=0) == "Sort.\n\nInput: sky\nOutput:"


def test_a_row_serves_its_own_input_unless_that_is_barred():
    assert Selector.fit(POOL).select([POOL[0][0]], k=1) == [[Demo("pool-1", *POOL[0])]]
    barring = Selector.fit(POOL, allow_overlap=False)
    barring.add([("My card was CHARGED twice", "billing")])
    [demos] = barring.select([POOL[0][0]], k=20)
    assert {demo.text for demo in demos} == {text for text, _ in POOL[1:]}


def test_a_random_draw_depends_on_the_text_and_the_seed_alone():
    selector = Selector.fit(POOL, "random", k=4)
    together = selector.select(TEXTS)
    assert together == [selector.select([text])[0] for text in TEXTS] == Selector.fit(POOL, "random", k=4).select(TEXTS)
    assert len({tuple(demos) for demos in together}) > 1
    assert together != Selector.fit(POOL, "random", k=4, seed=1).select(TEXTS)


def test_inputs_may_be_any_sequence_and_may_repeat():
    selector = Selector.fit(np.array(POOL), k=1)
    expected = [["my parcel has not arrived"]] * 2
    assert texts_of(selector.select(np.array(["my parcel"] * 2))) == expected
    assert texts_of(selector.select(text for text in ["my parcel"] * 2)) == expected
    assert selector.select([]) == []


BAD = {
    "a-bare-string": (lambda s: s.select("my parcel"), r"list of inputs, such as \[text\], not a str"),
    "no-text": (lambda s: s.select([None]), "None is not text"),
    "a-list-for-one-prompt": (lambda s: s.prompt(["a"]), "is not text"),
    "columns": (lambda s: s.select([{"text": "a"}]), "has no columns"),
    "a-lone-surrogate": (lambda s: s.prompt("\ud800"), "surrogate"),
    "negative-k": (lambda s: s.select(["a"], k=-1), "k is -1"),
    "one-id-twice": (lambda s: s.select([Query("q", "a"), Query("q", "b")]), "different queries have the id 'q'"),
    "a-bare-pair": (lambda s: s.add(("ab", "cd")), "Row 1: 'ab' is not a pair"),
    "a-missing-target": (lambda s: s.add([("a", "b"), ("c", float("nan"))]), "Row 2: The target nan"),
    "a-taken-id": (lambda s: s.add([Demo("pool-1", "a", "b")]), "'pool-1' is taken"),
    "an-unknown-id": (lambda s: s.remove(["pool-1", "pool-9"]), "No row has the id 'pool-9'"),
    "a-row-for-an-id": (lambda s: s.remove(s.pool[:1]), "Give the `id` of a Demo"),
    "a-bare-id": (lambda s: s.remove("pool-1"), "list of ids"),
    "every-id": (lambda s: s.remove(demo.id for demo in s.pool), "leave no rows"),
    "no-rows": (lambda _: Selector.fit([]), "no rows"),
    "a-template-without-the-answer": (lambda _: Selector.fit(POOL, template="{input}"), "must hold"),
    "a-ceiling": (lambda _: Selector.fit(POOL, "oracle-leak"), "is a ceiling"),
    "a-language-model": (lambda _: Selector.fit(POOL, "cone"), "cone asks a language model"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_named_and_changes_nothing(case):
    selector, (call, message) = Selector.fit(POOL), BAD[case]
    with pytest.raises(KshotError, match=message):
        call(selector)
    assert [(demo.text, demo.target) for demo in selector.pool] == POOL


class Last:
    def index(self, pool, context):
        self.size = len(pool)
        if pool[-1].text == "poison":
            raise ValueError("cannot index it")

    def select(self, queries, k):
        return [[self.size - 1] for _ in queries]


def test_an_instance_survives_a_failed_add_and_a_second_selector_but_cannot_be_saved(tmp_path):
    instance = Last()
    selector = Selector.fit(POOL, instance)
    Selector.fit(POOL[:2], instance)
    with pytest.raises(KshotError, match="cannot index it"):
        selector.add([("poison", "bug")])
    assert texts_of(selector.select(["a"])) == [[POOL[-1][0]]]
    with pytest.raises(KshotError, match=r"file\.py:Class"):
        selector.save(tmp_path / "selector")


def test_only_new_rows_and_queries_are_encoded_and_the_cache_is_left_alone(
    tiny_encoder, tmp_path, monkeypatch, encoded, capfd
):
    Selector.fit(POOL, f"sbert:encoder={tiny_encoder}").save(tmp_path / "selector")
    monkeypatch.setenv("KSHOT_CACHE", str(tmp_path / "unused"))
    encoded.clear()
    selector = Selector.load(tmp_path / "selector")
    capfd.readouterr()
    monkeypatch.setenv("FORCE_COLOR", "1")  # a bar would be drawn, as on a terminal
    selector.add([("a new row", "bug")])
    selector.save(tmp_path / "selector")
    assert texts_of(selector.select(["A new row"], k=1)) == [["a new row"]]  # the encoder ignores case
    assert capfd.readouterr() == ("", "")
    assert len(Selector.load(tmp_path / "selector").pool) == len(POOL) + 1
    assert encoded == ["a new row", "A new row"]
    assert not (tmp_path / "unused").exists()


@pytest.mark.slow
def test_queries_leave_nothing_in_memory(tiny_encoder):
    selector = Selector.fit(POOL, f"sbert:encoder={tiny_encoder}", k=1)

    def held_after(numbers):
        for number in numbers:
            selector.prompt(f"{number} " + "x" * 10_000)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after([0])
    vectors = list(map(len, selector._index.bundle.vectors.values()))
    tracemalloc.start()
    try:
        before, after = held_after([1]), held_after(range(2, 14))
    finally:
        tracemalloc.stop()
    assert after - before < 60_000  # half of what the texts alone would take
    assert list(map(len, selector._index.bundle.vectors.values())) == vectors


def test_threads_get_the_answers_of_some_whole_pool_while_rows_are_added(tiny_encoder, brisk_model, tmp_path):
    files = kshot.Files(own_files(tmp_path)[1], "text", "label", eval=tmp_path / "rows.csv", kind="classification")
    kshot.evaluate(files, f"instructor:encoder={tiny_encoder}", model=brisk_model, k=3, out=tmp_path / "run")
    alone, shared = kshot.export(tmp_path / "run"), kshot.export(tmp_path / "run")
    additions = [[(f"{text} now", label), (f"so {text}", label)] for text, label in ROWS[:3]]
    possible = {alone.prompt(text) for text in TEXTS}
    for rows in additions:
        alone.add(rows)
        possible |= {alone.prompt(text) for text in TEXTS}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as threads:
            adding = threads.submit(lambda: [shared.add(rows) for rows in additions])
            prompts = set(threads.map(shared.prompt, TEXTS * 15))
            adding.result()
            list(threads.map(shared.add, [[(f"row {number}", "bug")] for number in range(16)]))
    finally:
        sys.setswitchinterval(interval)
    assert prompts <= possible
    assert shared.pool[: len(alone.pool)] == alone.pool
    assert len({demo.id for demo in shared.pool}) == len(alone.pool) + 16
