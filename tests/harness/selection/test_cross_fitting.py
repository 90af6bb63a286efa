"""A retriever never learns from a query's own row."""

import copy
import pickle
from random import Random

import pytest

import kshot
from kshot.evaluation.cross_fitting import select
from kshot.plugin import Demo, Query, offline_context
from kshot.selection.registry import resolve

LABELS = ("a", "b", "c", "d")
POOL = [Demo(f"d{at}", f"row {at}", Random(at).choice(LABELS), LABELS) for at in range(120)]
QUERIES = [Query(f"q{at}", demo.text, LABELS) for at, demo in enumerate(POOL)]
OWN_ROWS = {query.id: frozenset([at]) for at, query in enumerate(QUERIES)}


class Memoriser:
    """Looks a query's label up in the pool, and shows other rows that have it."""

    read = staticmethod(lambda demo: demo.target)

    def index(self, pool, context):
        self.labels = [self.read(demo) for demo in pool]
        self.known = {demo.text: label for demo, label in zip(pool, self.labels, strict=True)}

    def select(self, queries, k):
        wanted = [self.known.get(query.text, "a") for query in queries]
        return [[at for at, label in enumerate(self.labels) if label == each][:k] for each in wanted]


class Lazy(Memoriser):
    def index(self, pool, context):
        self.pool = pool

    def select(self, queries, k):
        super().index(self.pool, None)
        return super().select(queries, k)


def reading(read):
    return type("Reader", (Memoriser,), {"read": staticmethod(read)})


def share_right(selection):
    return sum(demos[0].target == own.target for demos, own in zip(selection.ranked, POOL, strict=True)) / len(POOL)


@pytest.mark.parametrize(
    "plugin",
    [
        Memoriser,
        Lazy,
        reading(lambda demo: copy.deepcopy(demo).target),
        reading(lambda demo: pickle.loads(pickle.dumps(demo)).target),
        reading(lambda demo: repr(demo).split("target='")[1][0]),
    ],
)
def test_memorising_random_labels_earns_chance(plugin):
    arguments = resolve(plugin), offline_context(), POOL, QUERIES, 2, OWN_ROWS
    assert share_right(select(*arguments[:-1], {})) == 1
    assert share_right(select(*arguments)) == sum(demo.target == "a" for demo in POOL) / len(POOL)


def test_a_method_that_reads_no_answer_indexes_once():
    selection = select(resolve("bm25"), offline_context(), POOL, QUERIES, 2, OWN_ROWS)
    assert selection.folds == 0
    assert all(own not in demos for demos, own in zip(selection.ranked, POOL, strict=True))


def test_a_run_cross_fits_by_default_and_is_reproduced(tmp_path, brisk_model):
    (file := tmp_path / "rows.csv").write_text("text,label\n" + "".join(f"{d.text},{d.target}\n" for d in POOL))
    files = kshot.Files(file, "text", "label", eval=file)
    report = kshot.evaluate(files, [Memoriser, "balanced"], model=brisk_model, k=1, out=tmp_path / "all")
    assert report.to_dict()["results"][0]["vote"] < 0.35
    kshot.evaluate(files, "balanced", model=brisk_model, k=1, limit=20, out=tmp_path / "one")
    assert kshot.verify(tmp_path / "one", level="reproduced")
