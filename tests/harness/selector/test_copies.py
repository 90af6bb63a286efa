"""Copies and pickles, which DSPy and worker pools make."""

import copy
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

from kshot import Selector
from kshot.retrievers.bm25 import BM25

from samples import POOL, ROWS

TEXTS = [text for text, _ in ROWS]
COPIERS = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda each: pickle.loads(pickle.dumps(each))}
PLUGIN = """
from pickled_helper import backwards

class Mine:
    def index(self, pool, context):
        self.order = backwards(len(pool))

    def select(self, queries, k):
        return [self.order[:k] for _ in queries]
"""


def prompts(selector):
    return [selector.prompt(text) for text in TEXTS]


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("retriever", ["sbert", BM25, BM25(b=0)], ids=["named", "class", "instance"])
def test_a_copy_answers_alike_and_changes_alone(copier, retriever, tiny_encoder):
    retriever = f"sbert:encoder={tiny_encoder}" if retriever == "sbert" else retriever
    original = Selector.fit(POOL, retriever, k=3)
    before, twin = prompts(original), COPIERS[copier](original)
    assert prompts(twin) == before
    twin.remove(["pool-7", "pool-8"])
    assert prompts(original) == before
    original.add(ROWS)
    assert prompts(twin) == prompts(Selector.fit(POOL[:6], retriever, k=3)) != before


@pytest.mark.slow
def test_a_pickle_holds_the_checkpoint_and_the_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[2] / "formats" / "1", tmp_path / "1"))
    selector = Selector.load("selector")
    for name in ("selector", "checkpoint"):
        shutil.rmtree(name)
    assert prompts(COPIERS["pickle"](selector)) == prompts(selector)


def test_a_worker_in_a_new_process_gets_the_plugins_code_too(tmp_path):
    (code := tmp_path / "code").mkdir()
    (code / "mine.py").write_text(PLUGIN)
    (code / "pickled_helper.py").write_text("def backwards(size):\n    return list(range(size))[::-1]\n")
    selector = Selector.fit(POOL, f"{code}/mine.py:Mine", k=1)
    shutil.rmtree(code)
    with ProcessPoolExecutor(1, get_context("spawn")) as workers:
        assert list(workers.map(selector.examples, ["a", "b"])) == [[POOL[-1]]] * 2
