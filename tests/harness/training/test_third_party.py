"""A trainer of another package, or in a file, as `kshot new-retriever --trained` writes it."""

import json
import math
import sys
import tomllib

import numpy as np
import pytest

import kshot as library
from kshot.checkpoints import manifest
from kshot.retrievers.udr.train import UDRTrainer
from kshot.selection.registry import resolve_trainer

import trainable
from samples import kshot


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])  # a plugin's file adds its folder
    return library.new_retriever("nearest-best", tmp_path / "plugin", trained=True)


@pytest.fixture
def file(plugin):
    return plugin / "src/nearest_best.py"


@pytest.fixture
def install(plugin, tmp_path, monkeypatch):
    def write(groups):
        (info := tmp_path / "site/theirs-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
        lines = (f"[{group}]\n{name} = {at}\n" for group, points in groups.items() for name, at in points.items())
        (info / "entry_points.txt").write_text("".join(lines))
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.syspath_prepend(plugin / "src")

    yield write
    sys.modules.pop("nearest_best", None)


@pytest.fixture
def train(file, tmp_path, brisk_model, tiny_encoder):
    def run(out="out", **options):
        given = {"model": brisk_model, "encoder": tiny_encoder} | options
        return library.train(f"{file}:Trainer", trainable.files(tmp_path), out=tmp_path / out, **given)

    return run


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def log_scale(folder):
    return float(manifest.parameters_in(folder)["log scale"])


def test_it_trains_and_its_retriever_runs(install, plugin, tmp_path, brisk_model, tiny_encoder):
    install(tomllib.loads((plugin / "pyproject.toml").read_text())["project"]["entry-points"])
    files, out = trainable.files(tmp_path), tmp_path / "mine"
    data = ["--pool", files.pool, "--eval", files.eval, "--input", "text", "--target", "label", "--model", brisk_model]
    train = ["train", "nearest-best", *data, "--encoder", tiny_encoder, "--candidates", 3, "--epochs", 10, "--json"]

    assert json.loads(kshot(*train, "--dry-run").stdout)["to_compute"] == 24 * 3
    trained = json.loads(kshot(*train, "--out", out).stdout)
    assert (trained["steps"], trained["requests"]["computed"]) == (30, 24 * 3)
    losses = trainable.losses(out)
    assert sum(losses[-3:]) < sum(losses[:3])

    kshot("run", *data, "-r", trained["retriever"], "-k", 2, "--out", tmp_path / "run")
    (result,) = (tmp_path / "run").rglob("result.json")
    assert trained["weights_hash"] in result.read_text()
    kshot("verify", tmp_path / "run", "--level", "reproduced")


def test_it_cannot_take_the_name_of_a_built_in_one(install, caplog):
    install({"kshot.trainers": {"udr": "nearest_best:Trainer"}})
    assert resolve_trainer("udr") is UDRTrainer
    assert "nearest_best:Trainer has the same name, and is not used" in caplog.text


def test_a_trainer_in_a_file_names_the_retriever_beside_it(train, file, tmp_path):
    assert train(steps=1).retriever == f"{file}:Retriever:checkpoint={tmp_path / 'out'}"
    assert library.check(train(steps=1).retriever).passed


def test_a_parameter_of_its_own_is_trained_and_reaches_the_retriever(train, file, tmp_path):
    """Adam's first step is the learning rate, against the gradient's sign."""
    edit(file, "return -(tensors", 'return tensors["log scale"] + 0 * (tensors')
    edit(
        file,
        "        self.neighbours =",
        '        assert abs(self.towers.parameters["log scale"] - 2.75) < 1e-6\n        self.neighbours =',
    )
    retriever = train(steps=1, learning_rate=0.25).retriever
    assert len(library.Selector.fit([("sea", "water"), ("song", "music")], retriever, k=1).select(["sea"])) == 1


def test_a_parameter_that_is_not_declared_is_refused(train, file, tmp_path):
    edit(file, 'tensors["log scale"].exp()', "cosines.new_ones(1).requires_grad_()")
    with pytest.raises(library.KshotError, match=r"shape \(1,\) that kshot does not train.*Design\(parameters="):
        train()
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.slow
def test_two_processes_train_a_file_and_its_parameter_as_one_does(train, tmp_path):
    """The gradient is clipped as a whole, so a parameter's share of it would show in the towers."""
    options = {"clip": 0.01, "learning_rate": 0.01, "epochs": 1}
    train("two", processes=2, **options)
    train("one", **options)
    assert log_scale(tmp_path / "two") == pytest.approx(log_scale(tmp_path / "one"), abs=1e-4) != 3
    assert trainable.losses(tmp_path / "two") == pytest.approx(trainable.losses(tmp_path / "one"), abs=2e-3)


def test_a_training_goes_on_from_a_checkpoints_towers_and_parameters(train, tmp_path):
    train("first", learning_rate=0.01, rank=2)
    train("second", start_from=tmp_path / "first", learning_rate=1e-12, rows=10)
    first, second = (trainable.weights(tmp_path / name) for name in ("first", "second"))
    assert not math.isclose(log_scale(tmp_path / "first"), 3)
    for name, weight in first.items():
        np.testing.assert_allclose(second[name], weight, atol=1e-6)

    earlier, later = (manifest.read(tmp_path / name) for name in ("first", "second"))
    assert later.settings["start_from"] == earlier.weights_hash
    assert ([data.rows for data in later.data], later.inputs) == ([10, 24], earlier.inputs)
    with pytest.raises(library.KshotError, match=r"has the rank 2\. Leave out --rank"):
        train("third", start_from=tmp_path / "first", rank=4)


@pytest.mark.parametrize("name", ["udr", "epr", "dr-target", "ceil", "insquad"])
def test_the_built_in_trainers_pass_the_check(name):
    result = library.check(name, trainer=True)
    assert result.passed, str(result)


@pytest.mark.parametrize(
    ("old", "new", "failed"),
    [
        ("METHOD, TOWER", "METHOD, TOWER", None),
        ("helps = np.reshape(", "helps = 1 / 0 + np.reshape(", "no error"),
        ("        batches = max(", "        self.f = lambda: 1\n        batches = max(", "other process"),
        ("np.argsort(-helps)", "np.argsort(np.random.rand(*helps.shape))", "material"),
        ('plugin.seeded("batches", self.settings.seed)', '__import__("random")', "batches"),
        ("            yield Batch({TOWER: texts}", '            yield Batch({"other": texts}', "batches"),
        ('tensors["log scale"].exp()', "20", "loss"),
        ("* cosines)", "* cosines.new_ones(1).requires_grad_() * cosines)", "loss"),
        ("[:, 0].mean()", "[:, 0]", "loss"),
    ],
)
def test_the_check_names_a_trainers_fault(file, old, new, failed):
    edit(file, old, new)
    result = kshot("check", "--trainer", f"{file}:Trainer", "--json", fails=bool(failed))
    assert {failure["check"] for failure in json.loads(result.stdout)["failures"]} == {failed} - {None}
