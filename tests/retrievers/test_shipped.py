"""The checkpoints that come with kshot, on real rows."""

import shutil
from importlib.resources import files
from pathlib import Path
from statistics import fmean

import pytest

import kshot
from kshot.checkpoints import inputs, manifest
from kshot.checkpoints.trained import Trained
from kshot.data.load import load_task
from kshot.models.encoder import CachedEncoder
from kshot.plugin import Context, Passage
from kshot.prompting.prediction import vote
from kshot.results.storage import read_run
from kshot.selection.cross_fitting import select
from kshot.selection.registry import resolve
from kshot.selection.resources import OpenEncoders, Resources
from kshot.settings import DataSettings

from tiny import MINILM

FOLDER = Path(str(files("kshot.retrievers") / "checkpoints"))
METHODS = ["epr", *["insquad-fl"] * 2, *["insquad-gc"] * 2, *["insquad-ld"] * 2, *["udr"] * 2]
RELEASED = {  # Users' runs name these. Add to them; never remove one.
    "30f4c20eb72a2d29dfdb30360716298a55505848128a633e36c19be5da0c8a82": "epr",
    "d8c806f1aa7a9dfdf2c10fc5ef397582131eece4b3a6c3f5cc9194f6c443e3ce": "insquad-fl",
    "c2fea1e1c16e7b2e56cca06b30bd9399f440ebedde720bf56f1f7b2ef378a223": "insquad-gc",
    "5daff00f47bd36c124231948e1c7df58b2100b626e38630dccd63c27f49858bd": "insquad-ld",
    "25988363651825321bda7e4da03a672c6b769645c6b9c75cd3de1af0ecd17f08": "udr",
    "6a9a9eab5f8ab46785af2469cdebee83487a6d942e1ca89371552d194808b678": "udr",
    "9802ce94a20133701733a3f7f7e27075a96c28a07fc001a71a78badbede64602": "insquad-fl",
    "818b582a779e697426cbf1c8f3f40d6ef9e7a536794784100a6b418305cf1734": "insquad-gc",
    "41290b2b358f2875d10455ae8d3a966214b2dad04af08c1e133c9ec544c3f8ce": "insquad-ld",
}


@pytest.fixture(scope="module")
def trec():
    return load_task("trec", DataSettings(pool_size=120, limit=60))


def retrieved(name, task):
    context = Context(task.name, task.definition.instruction, 0, Resources(OpenEncoders()))
    return select(resolve(name), context, task.pool, [row.query for row in task.rows], 5, {}).ranked


def test_they_are_whole_and_small():
    assert [manifest.read(folder).method for folder in sorted(FOLDER.iterdir())] == METHODS
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 20_000_000


@pytest.mark.parametrize(("weights_hash", "method"), RELEASED.items())
def test_every_released_one_is_found_by_its_hash(weights_hash, method):
    for name in (weights_hash, weights_hash[:8]):
        assert manifest.read_for(method, manifest.find(method, name)).weights_hash == weights_hash


def test_a_run_verifies_and_exports_after_its_shipped_checkpoint_was_replaced(tmp_path, brisk_model, monkeypatch):
    shipped = shutil.copytree(FOLDER, tmp_path / "shipped")
    monkeypatch.setattr(manifest, "_shipped", lambda: shipped)
    kshot.evaluate("trec", "udr", model=brisk_model, k=3, pool_size=30, limit=5, out=tmp_path / "run")
    (shipped / "udr").rename(shipped / "udr-earlier")
    shutil.copytree(FOLDER / "insquad-fl", shipped / "udr")  # which `udr` refuses
    (record,) = read_run(tmp_path / "run")
    assert kshot.verify(tmp_path / "run", "reproduced").to_dict()["faults"] == []
    kshot.export(tmp_path / "run", tmp_path / "selector")
    found = kshot.Selector.load(tmp_path / "selector").select([text.input for text in record.texts])
    assert [{demo.id for demo in demos} for demos in found] == [set(sample.demos) for sample in record.samples]


def test_the_anchor_mixes_the_towers_cosine_with_the_pretrained_encoders(trec):
    queries, towers = [row.query for row in trec.rows], Trained("udr", None, None)
    prompt, encoder = trec.definition.instruction, CachedEncoder(MINILM)
    ours = towers.encode("query", [Passage(prompt + query.text) for query in queries]) @ (
        towers.encode("demo", [Passage(prompt + demo.text, f"\t{demo.target}") for demo in trec.pool]).T
    )
    plain = encoder.encode([query.text for query in queries]) @ encoder.encode([demo.text for demo in trec.pool]).T
    for spec, anchor in {"udr": 0.5, "udr:anchor=0": 0, "udr:anchor=0.5": 0.5, "udr:anchor=0.9": 0.9}.items():
        nearest = ((1 - anchor) * ours + anchor * plain).argmax(axis=1)
        assert [demos[0] for demos in retrieved(spec, trec)] == [trec.pool[at] for at in nearest]


def test_none_was_trained_on_an_evaluation_row_of_its_tasks():
    tasks = [load_task(name, DataSettings()) for name in ("trec", "sst5", "subj", "agnews")]
    for folder in ("epr", "udr", "udr-25988363"):
        packed = manifest.read(FOLDER / folder).inputs
        assert inputs.count_among((task.key(row.query) for task in tasks for row in task.rows), packed) == 0
        assert inputs.count_among(map(tasks[0].key, tasks[0].pool), packed) >= 800


def test_udr_and_epr_find_more_rows_with_the_right_label_than_their_untrained_encoder(trec):
    def accuracy(name):
        votes = zip(trec.rows, retrieved(name, trec), strict=True)
        return fmean(row.query.choices[vote(row.query.choices, demos)] == row.references[0] for row, demos in votes)

    assert min(accuracy("udr"), accuracy("epr")) > accuracy("sbert") + 0.1


@pytest.mark.parametrize("name", ["insquad-fl", "insquad-gc", "insquad-ld"])
def test_a_trained_insquad_selects_much_as_its_untrained_encoder_does_but_not_alike(trec, name):
    pairs = zip(retrieved(name, trec), retrieved(f"{name}-nt", trec), strict=True)
    assert 0.5 < fmean(len(set(ours) & set(theirs)) / 5 for ours, theirs in pairs) < 1
