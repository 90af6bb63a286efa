"""Finding a plugin, and checking what it answers."""

import numpy as np
import pytest

from kshot import Context, Demo, KshotError, Query
from kshot.evaluation.cross_fitting import select
from kshot.selection.registry import resolve

POOL = [Demo(f"d{at}", f"text {at}", "label") for at in range(4)]
QUERIES = [Query("first", "one"), Query("second", "two")]
PLUGIN = """
from dataclasses import dataclass
from beside_the_plugin import START

@dataclass
class Mine:
    step: int = 1
    name: str = "x"
    flip: bool = False
    def index(self, pool, context): pass
    def select(self, queries, k): return [list(range(START, 4, self.step))[:k] for _ in queries]

class Broken(Mine):
    def index(self, pool, context):
        1 / 0

class Quits(Mine):
    def index(self, pool, context):
        raise SystemExit(0)

class Half:
    def index(self, pool, context): pass
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "beside_the_plugin.py").write_text("START = 1")
    (tmp_path / "mine.py").write_text(PLUGIN)
    return str(tmp_path / "mine.py")


def chosen(spec, k=2, barred=None):
    lists = select(resolve(spec), Context("t", "", 0, None), POOL, QUERIES, k, barred or {}).ranked
    return [[demo.id for demo in demos] for demos in lists]


def answering(answer):
    return type("Fixed", (), {"index": lambda *_: None, "select": lambda *_: answer})


def test_a_file_is_a_whole_plugin_and_its_options_keep_their_types(mine):
    spec = f"{mine}:Mine:step=2,name=1,2,flip=true"
    assert resolve(spec).options == {"step": 2, "name": "1,2", "flip": True}
    assert chosen(spec) == [["d1", "d3"], ["d1", "d3"]]


def test_an_entry_point_is_found_but_cannot_take_a_built_in_name(mine, tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[kshot.retrievers]\nmy-own = mine:Mine\nzero-shot = mine:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert chosen("my-own") == [["d1", "d2"], ["d1", "d2"]]
    assert chosen("zero-shot") == [[], []]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bm52", "Did you mean bm25"),
        ("bm25:varient=okapi", "Did you mean variant"),
        ("bm25:variant=okapy", "Did you mean okapi"),
        ("bm25:b=wide", "b must be a number"),
        ("bm25:b=7", "b must be a number from 0 to 1"),
        ("bm25:okapi", "as in name:a=1"),
        ("{mine}", "class too"),
        ("{mine}:Mien", "Did you mean Mine"),
        ("{mine}:Half", "has no `select`"),
        ("{mine}:Broken", r"Broken failed at .*mine\.py, line 15: ZeroDivisionError"),
        ("{mine}:Quits", "Quits failed at .*SystemExit"),
        ("./nowhere.py:Mine", "no file ./nowhere.py"),
    ],
)
def test_a_mistake_is_named(mine, spec, message):
    with pytest.raises(KshotError, match=message):
        chosen(spec.format(mine=mine))


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        ([1, 1], "a repeated position"),
        ([4], "the out-of-range position 4"),
        ([-1], "the out-of-range position -1"),
        ([0, 1, 2], "3 positions"),
        ([1.0], "1.0, which is not a position,"),
        ([True], "True, which is not a position,"),
        ({0, 1}, "something other than a list"),
    ],
)
def test_a_wrong_answer_names_the_plugin_and_the_query(second, fault):
    with pytest.raises(KshotError, match=f"Retriever Fixed returned {fault} for second"):
        chosen(answering([[0], second]))


def test_too_few_lists_name_the_plugin_and_the_query_left_out():
    with pytest.raises(KshotError, match="Fixed returned 1 lists for 2 queries, so second has none"):
        chosen(answering([[0]]))


def test_an_array_is_as_good_as_lists():
    assert chosen(answering(np.array([[3, 0], [1, 2]]))) == [["d3", "d0"], ["d1", "d2"]]


def test_a_barred_row_is_replaced_by_the_next_best(mine):
    assert chosen(f"{mine}:Mine", barred={"first": frozenset({1})}) == [["d2", "d3"], ["d1", "d2"]]
