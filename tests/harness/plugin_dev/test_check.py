"""`kshot check` on the built-in retrievers, and on plugins with one planted fault each."""

import itertools
import json
import os
import random
import subprocess
import sys
from importlib.metadata import distribution
from importlib.resources import files

import numpy as np
import pytest

import kshot as library
from kshot import KshotError
from kshot.plugin_dev.elsewhere import Elsewhere, Unreachable

from samples import kshot

BUILT_IN = sorted(distribution("kshot").entry_points.select(group="kshot.retrievers").names)
TRAINED = {"udr", "epr", "ceil", "dr-target", "insquad-fl", "insquad-gc", "insquad-ld"}
UNSHIPPED = {name for name in TRAINED if not (files("kshot.retrievers") / "checkpoints" / name).is_dir()}
KINDS = ["classification", "multiple choice", "generation"]


@pytest.fixture
def one_process(monkeypatch):
    """Starting the other process takes most of a check's time."""

    def answers(self, cases):
        raise Unreachable("not in this test")

    monkeypatch.setattr(Elsewhere, "answers", answers)


class Sound:
    def index(self, pool, context):
        self.pool, self.context = pool, context

    def select(self, queries, k):
        return [self.ranked(query)[:k] for query in queries]

    def ranked(self, query):
        return sorted(range(len(self.pool)), key=lambda at: abs(len(self.pool[at].text) - len(query.text)))

    def shuffled(self, source):
        return source.sample(range(len(self.pool)), len(self.pool))


def planted(**methods):
    return type("Planted", (Sound,), methods)


def sorts_the_pool(self, pool, context):
    pool.sort(key=lambda demo: demo.text)
    Sound.index(self, pool, context)


def edits_a_row(self, pool, context):
    object.__setattr__(pool[0], "text", "changed")
    Sound.index(self, pool, context)


def seeds_by_a_counter(self, pool, context, counter=itertools.count()):  # noqa: B008
    Sound.index(self, pool, context)
    self.order = self.shuffled(random.Random(next(counter)))


def keeps_one_source(self, pool, context):
    Sound.index(self, pool, context)
    self.source, self.memory = context.rng(), {}


def shares_a_source_within_a_call(self, queries, k):
    source = self.context.rng()
    return [self.shuffled(source)[:k] for _ in queries]


def refuses_small_pools(self, pool, context):
    if len(pool) < 2:
        raise KshotError("Give a larger pool.")
    Sound.index(self, pool, context)


def needing(condition):
    """A plugin that divides by zero where the condition is false."""
    return planted(ranked=lambda self, query: Sound.ranked(self, query)[:: 1 // bool(condition(self.pool, query))])


FAULTS = {
    "counts from one": ("positions", None, planted(ranked=lambda self, _: [len(self.pool)])),
    "repeats": ("positions", None, planted(ranked=lambda self, _: [0, 0])),
    "gives rows": ("positions", None, planted(ranked=lambda self, _: self.pool)),
    "gives a set": ("positions", None, planted(select=lambda self, queries, k: [{0} for _ in queries])),
    "drops a query": ("positions", None, planted(select=lambda self, queries, k: [[] for _ in queries[1:]])),
    "returns nothing": ("positions", None, planted(select=lambda self, queries, k: None)),
    "sorts the pool": ("pool unchanged", None, planted(index=sorts_the_pool)),
    "edits a row": ("pool unchanged", None, planted(index=edits_a_row)),
    "global source": ("second call", None, planted(ranked=lambda self, _: self.shuffled(random))),
    "running source": (
        "second call",
        None,
        planted(index=keeps_one_source, ranked=lambda self, _: self.shuffled(self.source)),
    ),
    "counts instances": ("fresh instance", None, planted(index=seeds_by_a_counter, ranked=lambda self, _: self.order)),
    "a source per call": ("batching", None, planted(select=shares_a_source_within_a_call)),
    "sorts the queries": (
        "query order",
        None,
        planted(select=lambda self, queries, k: Sound.select(self, sorted(queries, key=lambda query: query.id), k)),
    ),
    "remembers its draws": (
        "query order",
        None,
        planted(
            index=keeps_one_source,
            ranked=lambda self, query: self.memory.setdefault(query.id, self.shuffled(self.source)),
        ),
    ),
    "slices from the end": (
        "positions",
        "k = 0",
        planted(select=lambda self, queries, k: [self.ranked(query)[-k:] for query in queries]),
    ),
    "pads": (
        "positions",
        "k above the pool's size",
        planted(ranked=lambda self, query: [*Sound.ranked(self, query), -1]),
    ),
    "finds rows by text": (
        "positions",
        "duplicate text",
        planted(ranked=lambda self, _: [[row.text for row in self.pool].index(demo.text) for demo in self.pool]),
    ),
    "refuses a small pool": ("no error", "a pool of one", planted(index=refuses_small_pools)),
    "needs words": ("no error", "empty text", needing(lambda pool, query: query.text.split())),
    "needs short text": ("no error", "very long text", needing(lambda pool, query: len(query.text) < 5000)),
    "needs ASCII": ("no error", "non-Latin text", needing(lambda pool, query: query.text.isascii())),
    "needs choices": ("no error", "generation", needing(lambda pool, query: query.choices)),
    "needs one label set": (
        "no error",
        "multiple choice",
        needing(lambda pool, query: query.choices == pool[0].choices),
    ),
    "exits": ("no error", None, planted(ranked=lambda self, _: sys.exit(0))),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_by_its_own_check_and_no_other(fault, one_process):
    check, case, plugin = FAULTS[fault]
    result = library.check(plugin)
    assert not result.passed and not result
    assert {failure.check for failure in result.failures} == {check}
    if case:
        assert [failure.case for failure in result.failures] == [case]
    first = result.failures[0]
    assert all(part in " ".join(str(result).split()) for part in (f'"{check}" on {first.case}', first.remedy))


@pytest.mark.parametrize(
    "key",
    ["hash(query.text + demo.text)", "list({row.target for row in self.pool}).index(demo.target)"],
    ids=["hash", "the order of a set"],
)
def test_what_differs_between_processes_is_caught_and_fails_the_command(tmp_path, key):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n"
        "    def index(self, pool, context):\n"
        "        self.pool = pool\n"
        "        print('indexed')\n"
        "    def select(self, queries, k):\n"
        f"        keys = [[{key} for demo in self.pool] for query in queries]\n"
        "        return [sorted(range(len(each)), key=each.__getitem__)[:k] for each in keys]\n"
    )
    found = json.loads(kshot("check", f"{tmp_path / 'mine.py'}:Mine", "--json", fails=True).stdout)
    assert found["passed"] is False
    assert [name for name, status in found["checks"].items() if status != "passed"] == ["other process"]
    assert "hashlib and sorted()" in found["failures"][0]["remedy"]


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_retriever_that_can_run_passes(name, one_process):
    result = library.check(name)
    assert result.failures == []
    assert result.passed == (name not in UNSHIPPED)
    assert str(result).count("stand-in") == len(result.stand_ins)
    declined = KINDS if name in {*UNSHIPPED, "epr"} else {"mdl": KINDS[2:], "balanced": KINDS[1:]}.get(name, [])
    assert [each.case for each in result.declined] == declined


@pytest.mark.slow
def test_it_needs_neither_a_download_nor_torch_and_says_what_stood_in(tmp_path):
    code = (
        "import sys, kshot\n"
        "from kshot.retrievers.mdl import MDL\n"
        "print(kshot.check(MDL(subsets=2)), kshot.check('udr'))\n"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    environment = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    shown = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert "MDL passed" in shown and "udr passed" in shown and "not run" not in shown
    assert "Declined generation: mdl needs labels" in shown
    assert all(part in shown for part in ("of the encoder", "of the language model", "a stand-in gave its vectors"))


def test_a_plain_matrix_product_over_the_stand_ins_unit_vectors_passes(one_process):
    class Dense:
        def index(self, pool, context):
            self.encode = context.encoder().encode
            self.vectors = self.encode([demo.text for demo in pool])
            np.testing.assert_allclose(np.linalg.norm(self.vectors, axis=1), 1)

        def select(self, queries, k):
            return np.argsort(-self.encode([query.text for query in queries]) @ self.vectors.T)[:, :k]

    assert library.check(Dense).passed


def test_the_edge_cases_are_put_in_a_kind_that_the_retriever_accepts():
    class ForGeneration(Sound):
        def ranked(self, query):
            if query.choices:
                raise KshotError("Only for generation.")
            return [0] if query.text.encode("ascii") else []

    result = library.check(ForGeneration)
    assert [each.case for each in result.declined] == KINDS[:2]
    [failure] = result.failures
    assert failure.case == "non-Latin text"
    assert f"{__file__}, line" in failure.cause and "UnicodeEncodeError" in failure.cause


def test_a_retriever_that_declines_everything_has_not_passed():
    shown = kshot("check", "dr-target", fails=True).stdout
    assert "dr-target:checkpoint=DIR" in shown and "has not passed" in shown
    assert "downloads nothing" in kshot("check", "udr:checkpoint=someone/udr", fails=True).stdout


@pytest.mark.parametrize("picklable", [False, True])
def test_a_class_that_no_other_process_can_make_passes_with_that_said(monkeypatch, picklable):
    plugin = planted(__module__="__main__")
    if picklable:
        monkeypatch.setattr(sys.modules["__main__"], "Planted", plugin, raising=False)
    result = library.check(plugin)
    assert result.passed and result.checks["other process"] == "not run"
    assert "./file.py:Class" in result.notes[0]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("bm52", "Did you mean bm25"), ("bm25:b=2", "b must be a number from 0 to 1"), ("oracle-leak", "is a ceiling")],
)
def test_what_is_no_retriever_is_refused(spec, message):
    assert message in kshot("check", spec, fails=True).stderr
