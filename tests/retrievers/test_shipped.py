"""The checkpoints that come with kshot, on real rows."""

from importlib.resources import files
from pathlib import Path
from statistics import fmean

import pytest

import kshot
from kshot.checkpoints import manifest
from kshot.checkpoints.trained import Trained
from kshot.evaluation.cross_fitting import select
from kshot.loading.tasks import load_task
from kshot.models.encoder import CachedEncoder
from kshot.plugin import Context, Passage
from kshot.predictor import commonest
from kshot.selection.registry import resolve
from kshot.selection.resources import OpenEncoders, Resources
from kshot.settings import DataSettings

from boards import edit_json, record_in
from tiny import MINILM

pytestmark = pytest.mark.slow

FOLDER = Path(str(files("kshot.retrievers") / "checkpoints"))
METHODS = ["insquad-fl", "insquad-gc", "insquad-ld", "udr"]
RETIRED = "25988363651825321bda7e4da03a672c6b769645c6b9c75cd3de1af0ecd17f08"


@pytest.fixture(scope="module")
def trec():
    return load_task("trec", DataSettings(pool_size=120, limit=60))


def retrieved(name, task):
    context = Context(task.name, task.definition.instruction, 0, Resources(OpenEncoders()))
    return select(resolve(name), context, task.pool, [row.query for row in task.rows], 5, {}).ranked


def test_they_are_whole_and_small():
    assert [manifest.read(folder).method for folder in sorted(FOLDER.iterdir())] == METHODS
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 20_000_000


def test_a_run_with_a_retired_checkpoint_still_replays_and_says_where_that_is(tmp_path, brisk_model):
    kshot.evaluate("trec", "udr", model=brisk_model, k=3, pool_size=30, limit=5, out=(run := tmp_path / "run"))
    edit_json(
        record_in(run) / "result.json", lambda result: result["method"]["checkpoints"][0].update(weights_hash=RETIRED)
    )
    assert kshot.verify(run, "replayed").passed
    for attempt in (
        lambda: kshot.verify(run, "reproduced"),
        lambda: kshot.export(run),
        lambda: kshot.Selector.fit([("a", "b")], "udr:checkpoint=25988363"),
    ):
        with pytest.raises(kshot.KshotError, match="retrievers/checkpoints/udr-25988363 from kshot's commit ddf25ed"):
            attempt()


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


def test_udr_was_not_trained_on_an_evaluation_row_of_its_tasks():
    tasks = [load_task(name, DataSettings()) for name in ("trec", "sst5", "subj", "agnews")]
    packed = manifest.read(FOLDER / "udr").inputs
    assert manifest.count_among((task.key(row.query) for task in tasks for row in task.rows), packed) == 0
    assert manifest.count_among(map(tasks[0].key, tasks[0].pool), packed) >= 800


def test_udr_finds_more_rows_with_the_right_label_than_its_untrained_encoder(trec):
    def accuracy(name):
        votes = zip(trec.rows, retrieved(name, trec), strict=True)
        return fmean(commonest(demos).label == row.references[0] for row, demos in votes)

    assert accuracy("udr") > accuracy("sbert") + 0.1


@pytest.mark.parametrize("name", ["insquad-fl", "insquad-gc", "insquad-ld"])
def test_a_trained_insquad_selects_much_as_its_untrained_encoder_does_but_not_alike(trec, name):
    pairs = zip(retrieved(name, trec), retrieved(f"{name}-nt", trec), strict=True)
    assert 0.5 < fmean(len(set(ours) & set(theirs)) / 5 for ours, theirs in pairs) < 1
