"""Saving and loading."""

import errno
import json
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kshot import KshotError, Selector
from kshot.retrievers.bm25 import BM25

import tiny
from samples import POOL, ROWS

TEXTS = [text for text, _ in ROWS]
PLUGIN = """
from pathlib import Path
from shipped_helper import order

Path({marker!r}).touch()

class Mine:
    def __init__(self, step=1):
        self.step = step

    def index(self, pool, context):
        self.order = order(len(pool), self.step)

    def select(self, queries, k):
        return [self.order[:k] for _ in queries]
"""


def everything_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def saved(tmp_path):
    Selector.fit(POOL).save(tmp_path / "selector")
    return tmp_path / "selector"


@settings(max_examples=20)
@given(st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=4), st.text(), st.text())
def test_any_text_comes_back_as_it_was(tmp_path_factory, rows, instruction, query):
    folder, fitted = tmp_path_factory.mktemp("any"), Selector.fit(rows, instruction=instruction, order="random")
    fitted.save(folder)
    loaded = Selector.load(folder)
    assert [(demo.text, demo.target) for demo in loaded.pool] == rows
    assert loaded.prompt(query) == fitted.prompt(query)


def test_saving_again_replaces_the_selector_and_nothing_beside_it(saved):
    (saved / "notes.txt").write_text("mine")
    selector = Selector.load(saved)
    selector.save(saved)
    selector.add([("a new row", "bug")])
    selector.save(saved)
    assert Selector.load(saved).pool[-1].text == "a new row"
    assert sorted(path.name for path in everything_in(saved)) == [
        *("arrays.safetensors", "models.json", "notes.txt", "pool.jsonl", "recipe.json", "requirements.txt"),
        *("selector.json", "vectors.safetensors"),
    ]


def test_requirements_that_the_user_wrote_are_left_with_a_warning(saved, caplog):
    (saved / "requirements.txt").write_text("flask\n")
    Selector.fit(ROWS).save(saved)
    assert (saved / "requirements.txt").read_text() == "flask\n"
    assert "This selector needs" in caplog.text and "numpy==" in caplog.text


@pytest.mark.parametrize("name", ["thesis.tex", "selector.json"])
def test_a_folder_with_something_else_is_left_as_it_is(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(KshotError, match="Nothing was written"):
            Selector.fit(POOL).save(target)
    assert everything_in(tmp_path) == {Path(name): b"mine"}


@pytest.mark.parametrize("failing", ["recipe.json", "vectors.safetensors", "selector.json"])
def test_a_save_that_fails_leaves_the_earlier_selector(saved, monkeypatch, failing):
    before, rename = everything_in(saved), Path.replace

    def full_disk(draft, target):
        if target.name == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(KshotError, match="No space left"):
        Selector.fit(ROWS).save(saved)
    assert everything_in(saved) == before


@pytest.mark.parametrize("damage", ["deleted", "cut", "altered"])
def test_damage_to_any_file_is_refused(saved, damage):
    (saved / "requirements.txt").unlink()  # it is for pip, and may be edited
    for name, content in everything_in(saved).items():
        if damage == "deleted":
            (saved / name).unlink()
        else:
            (saved / name).write_bytes(content[:-5] if damage == "cut" else content.swapcase() + b" ")
        with pytest.raises(KshotError, match=r"is damaged|There is no .*selector\.json"):
            Selector.load(saved)
        (saved / name).write_bytes(content)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "format 99.*Upgrade kshot"), ({"files": {"../elsewhere": "0"}}, "is damaged")],
    ids=["newer", "outside"],
)
def test_a_manifest_that_is_not_of_this_format_is_refused(saved, change, message):
    manifest = saved / "selector.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(KshotError, match=message):
        Selector.load(saved)


@pytest.mark.parametrize("spec", ["bm25", "bm25:k1=2"])
def test_a_default_that_changes_later_does_not_change_a_saved_selector(tmp_path, monkeypatch, spec):
    rows = [("cat cat dog dog dog dog dog dog dog", "long"), ("cat", "short"), ("eel", "other")]
    Selector.fit(rows, spec, k=1).save(tmp_path)
    monkeypatch.setattr(BM25.__init__, "__defaults__", ("lucene", None, 0.0, "syllables"))
    assert Selector.fit(rows, spec, k=1).select(["cat"])[0][0].target == "long"
    assert Selector.load(tmp_path).select(["cat"])[0][0].target == "short"


def test_a_plugin_travels_with_the_modules_that_it_imports_and_runs_only_if_trusted(tmp_path, monkeypatch):
    code, marker = tmp_path / "code", tmp_path / "ran"
    code.mkdir()
    (code / "mine.py").write_text(PLUGIN.format(marker=str(marker)))
    (code / "shipped_helper.py").write_text("def order(size, step):\n    return list(range(0, size, step))\n")
    (code / "unrelated.py").write_text("PASSWORD = 'x'\n")
    selector = Selector.fit(POOL, f"{code}/mine.py:Mine:step=3")
    shutil.rmtree(code)
    marker.unlink()
    monkeypatch.delitem(sys.modules, "shipped_helper")
    selector.save(tmp_path / "selector")
    assert sorted(path.name for path in (tmp_path / "selector").rglob("*.py")) == ["mine.py", "shipped_helper.py"]

    with pytest.raises(KshotError, match="trust_code=True"):
        Selector.load(tmp_path / "selector")
    assert not marker.exists()
    [demos] = Selector.load(tmp_path / "selector", trust_code=True).select(["a"])
    assert [demo.id for demo in demos] == ["pool-1", "pool-4", "pool-7"]


def test_an_encoder_may_move_but_not_change(tiny_encoder, tmp_path, monkeypatch):
    shutil.copytree(tiny_encoder, tmp_path / "encoder")
    monkeypatch.chdir(tmp_path)
    fitted = Selector.fit(POOL, "sbert:encoder=encoder")
    fitted.save("selector", onnx=False)
    (tmp_path / "encoder").rename(tmp_path / "moved")
    with pytest.raises(KshotError, match=r"is gone.*encoder=PLACE"):
        Selector.load("selector")
    assert Selector.load("selector", encoder="moved").select(TEXTS) == fitted.select(TEXTS)

    tiny.save_encoder(tmp_path / "encoder", seed=1)
    with pytest.raises(KshotError, match="has changed"):
        Selector.load("selector")
    with pytest.raises(KshotError, match="has other files"):
        Selector.load("selector", encoder="encoder")
