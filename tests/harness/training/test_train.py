"""`kshot.train` from rows to a checkpoint in use, with tiny real models."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from transformers import AutoModel

import kshot
from kshot.checkpoints.towers import Towers
from kshot.cli import main
from kshot.errors import KshotError
from kshot.models.local import LocalModel
from kshot.models.packed import has_bfloat16
from kshot.training import api, loop
from kshot.training.state import Folder

import tiny
import trainable


@pytest.fixture
def files(tmp_path):
    return trainable.files(tmp_path)


@pytest.fixture
def options(brisk_model, tiny_encoder):
    sizes = {"candidates": 3, "batch_size": 5, "list_size": 3, "epochs": 1.5, "mining_epochs": 1.5}
    return {"model": brisk_model, "encoder": tiny_encoder, **sizes}


@pytest.fixture
def train(files, options, tmp_path):
    return lambda out="out", method="udr", **more: kshot.train(method, files, out=tmp_path / out, **options | more)


def arguments(files, out, **options):
    given = {"pool": files.pool, "eval": files.eval, "input": "text", "target": "label", "out": out} | options
    return ["train", "udr", *(f"--{name.replace('_', '-')}={value}" for name, value in given.items())]


def assert_alike(one, other):
    assert trainable.losses(one) == pytest.approx(trainable.losses(other), abs=2e-3)
    theirs = trainable.weights(other)
    for name, weight in trainable.weights(one).items():
        np.testing.assert_allclose(weight, theirs[name], atol=5e-4)
    assert max(abs(weight).max() for name, weight in theirs.items() if "lora_B" in name) > 2e-3


@pytest.mark.slow
def test_a_trained_checkpoint_is_used_and_named_in_the_record(train, files, brisk_model, tmp_path):
    training = train()
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "log.jsonl",
        "manifest.json",
        "weights.safetensors",
    ]
    kshot.evaluate(files, training.retriever, model=brisk_model, k=2, out=tmp_path / "run")
    (facts,) = json.loads(next((tmp_path / "run").rglob("result.json")).read_text())["method"]["checkpoints"]
    assert facts["weights_hash"] == training.to_dict()["weights_hash"]
    assert [(each["name"], each["rows"]) for each in facts["trained_on"]] == [("custom", 20)]  # 4 of 24 are held out


@pytest.mark.slow
def test_a_run_on_rows_that_were_trained_on_says_so(train, files, brisk_model, tmp_path, caplog):
    retriever, options = train(steps=1).retriever, {"model": brisk_model, "k": 1}
    kshot.evaluate(files, retriever, **options)
    assert "trained" not in caplog.text
    shifted = replace(files, eval=trainable.write(tmp_path / "shifted.jsonl", trainable.rows(10)))
    kshot.evaluate(shifted, retriever, out=tmp_path / "run", **options)
    assert "the inputs of 4 evaluation rows" in caplog.text
    assert '"rows_seen": 4' in next((tmp_path / "run").rglob("result.json")).read_text()


@pytest.mark.slow
def test_a_real_encoder_learns_to_rank_held_out_rows_as_the_scores_do(tmp_path, brisk_model):
    files = trainable.files(tmp_path, 120, kind="generation")
    training = kshot.train(
        "dr-target", files, out=tmp_path / "out", model=brisk_model, candidates=95, extremes=20, epochs=1
    )
    before, after = (each["figures"]["custom"]["agreement"] for each in training.to_dict()["development"])
    assert before < 0.92 and after > 0.97
    assert training.to_dict()["requests"] == {"computed": 0, "cached": 0}


def test_no_evaluation_row_reaches_either_model_even_if_the_pool_holds_it(files, options, tmp_path, monkeypatch):
    leaky = [row | {"text": row["text"].upper()} for row in trainable.rows(30)]
    seen, answer, embed = [], LocalModel.answer, Towers._embed
    monkeypatch.setattr(LocalModel, "answer", lambda self, asked: seen.extend(asked) or answer(self, asked))
    monkeypatch.setattr(Towers, "_embed", lambda self, name, texts: seen.extend(texts) or embed(self, name, texts))
    kshot.train(
        "udr", replace(files, pool=trainable.write(tmp_path / "all.jsonl", leaky)), out=tmp_path / "out", **options
    )
    assert [row["text"] in str(seen) for row in leaky] == [False] * 6 + [True] * 24


def test_rows_that_another_task_evaluates_on_are_kept_out_whatever_their_punctuation(train, tmp_path):
    shared = [row | {"text": f"{row['text']} !"} for row in trainable.rows(16)[6:]]
    other = kshot.Files(
        pool=trainable.write(tmp_path / "a.jsonl", [row | {"text": f"x {row['text']}"} for row in shared]),
        eval=trainable.write(tmp_path / "b.jsonl", shared),
        input="text",
        target="label",
    )
    rows = [train(dry_run=True, dev_rows=0, keep_out=each).to_dict()["rows"] for each in ((), other)]
    assert rows == [{"custom": 24}, {"custom": 14}]


def test_a_folder_from_before_a_setting_existed_counts_as_having_its_default(train, tmp_path):
    first, file = train(steps=1, anchor=0).to_dict(), tmp_path / "out" / "manifest.json"
    stored = json.loads(file.read_text())
    del stored["settings"]["anchor"]
    file.write_text(json.dumps(stored))
    assert train(steps=1, anchor=0).to_dict()["weights_hash"] == first["weights_hash"]
    with pytest.raises(KshotError, match=r"differs in its anchor \(0, not 0.5\)"):
        train(steps=1, anchor=0.5)


@pytest.mark.slow
def test_training_in_bfloat16_follows_that_in_float32(train, tmp_path):
    """With no rank loss and two candidates, the feedback's own rounding can only swap a near tie."""
    for dtype in ("float32", "bfloat16"):
        train(dtype, dtype=dtype, candidates=2, rank_loss=False, mining=False)
    exact, rounded = (trainable.losses(tmp_path / dtype) for dtype in ("float32", "bfloat16"))
    assert fmean(rounded) == pytest.approx(fmean(exact), rel=0.05)
    assert rounded != exact or not has_bfloat16()


def test_a_dry_run_counts_the_passes_that_training_then_makes(train, tmp_path):
    forecast = train(dry_run=True, mined=2).to_dict()
    assert (forecast["to_compute"], forecast["later_at_most"], forecast["steps"]) == (24 * 3, 20 * 2, [6, 6])
    assert not (tmp_path / "out").exists()
    assert train(mining=False).to_dict()["requests"] == {"computed": 24 * 3, "cached": 0}
    assert train(dry_run=True).to_dict()["to_compute"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True])
def test_stopping_after_any_save_changes_nothing(train, tmp_path, monkeypatch, restart):
    options = {"steps": 2, "dropout": 0.1, "accumulation": 2, "restart": restart}
    whole = train("whole", **options).to_dict()
    save, stops = Folder.save, []

    def save_and_stop(self, state):
        save(self, state)
        stops.append(state.step)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(Folder, "save", save_and_stop)
    while not (tmp_path / "out" / "manifest.json").exists():
        try:
            pieces = train(**options).to_dict()
        except KeyboardInterrupt:
            assert len(stops) < 20
    assert stops == [0, 1, 2, 3, 4]  # the same weights are never saved twice
    assert (pieces["weights_hash"], pieces["development"]) == (whole["weights_hash"], whole["development"])


@pytest.mark.slow
def test_after_a_kill_the_same_command_goes_on_and_scores_nothing_twice(train, files, options, tmp_path, caplog):
    longer = {"epochs": 1, "mining_epochs": 15}
    command = [sys.executable, "-m", "kshot", *arguments(files, tmp_path / "out", **options | longer)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "out/unfinished/round-1.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "out" / "manifest.json").exists()
    with caplog.at_level("INFO", "kshot"):
        assert train(**longer).to_dict()["requests"]["computed"] == 0
    assert "Going on from step 4 of 64" in caplog.text
    train("whole", **longer)
    assert_alike(tmp_path / "out", tmp_path / "whole")


@pytest.mark.slow
def test_two_processes_share_negatives_and_train_what_one_does(train, tmp_path):
    options = {"accumulation": 2, "clip": 0.5}  # 5 queries and 15 candidates divide evenly among neither
    assert train("two", processes=2, **options).to_dict()["requests"]["computed"] > 0
    train("one", **options)
    assert_alike(tmp_path / "two", tmp_path / "one")


def test_accumulation_averages_batches_into_one_step(train, tmp_path):
    still = {"mining": False, "learning_rate": 1e-12}
    train("single", **still)
    train("double", accumulation=2, **still)
    single = trainable.losses(tmp_path / "single")
    assert trainable.losses(tmp_path / "double") == pytest.approx(
        [fmean(single[at : at + 2]) for at in (0, 2, 4)], abs=1e-4
    )


def test_the_learning_rate_rises_and_falls():
    assert [loop.rate_factor(step, 6, 1 / 3) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert loop.rate_factor(0, 100_000, 2000) == 1 / 2000
    assert loop.rate_factor(0, 100, 2000) == 1 / 10


def test_a_loss_that_is_not_finite_stops_training_and_leaves_no_checkpoint(train, tmp_path):
    with pytest.raises(KshotError, match=r"not finite at step 2.*Lower --learning-rate"):
        train(learning_rate=1e30, rank=0)
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_an_encoder_with_broken_weights_is_reported_as_such(train, tmp_path):
    broken = tiny.save_encoder(tmp_path / "broken")
    model = AutoModel.from_pretrained(broken)
    model.embeddings.LayerNorm.weight.data[0] = torch.nan
    model.save_pretrained(broken)
    with pytest.raises(KshotError, match=r"not finite.*weights"):
        train(encoder=broken)


def test_a_finished_folder_is_kept_whatever_comes_next(train, tmp_path):
    first = train(steps=1).to_dict()
    assert train(steps=1).to_dict() == first | {"requests": {"computed": 0, "cached": 0}}
    with pytest.raises(KshotError, match=r"differs in its seed \(0, not 1\). Give another --out"):
        train(steps=1, seed=1)
    (tmp_path / "out" / "manifest.json").unlink()
    with pytest.raises(KshotError, match=r"weights\.safetensors exists and may hold"):
        train(steps=1)


@pytest.mark.slow
def test_towers_for_each_task_serve_their_own_and_refuse_others(tmp_path, options):
    training = kshot.train("epr", ["trec", "subj"], out=tmp_path / "out", rows=8, **options)
    run = {"model": options["model"], "k": 1, "limit": 1, "pool_size": 3}
    assert len(kshot.evaluate(["trec", "subj"], training.retriever, **run).to_dict()["results"]) == 2
    with pytest.raises(KshotError, match="towers for each of subj, trec, and none for sst5"):
        kshot.evaluate("sst5", training.retriever, **run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learnig_rate": 1}, "Unknown option 'learnig_rate'. Did you mean learning_rate"),
        ({"learning_rate": "nan"}, "learning_rate is 'nan'"),
        ({"list_size": 1}, "list_size is 1.*greater than or equal to 2"),
        ({"preset": "papr"}, "Did you mean paper"),
        ({"method": "urd"}, "Did you mean udr"),
        ({"rows": 2}, "has 2 rows to train on"),
        ({"max_tokens": 5}, "No row of custom has two scored candidates"),
    ],
)
def test_a_mistake_is_named(train, change, message):
    with pytest.raises(KshotError, match=message):
        train(**change)


@pytest.mark.parametrize("variable", ["WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"])
def test_feedback_from_a_server_is_refused_under_any_launcher(train, monkeypatch, variable):
    monkeypatch.setenv(variable, "2")
    monkeypatch.setattr(api, "with_model", lambda *_: pytest.fail("the server would have been asked"))
    with pytest.raises(KshotError, match="With --base-url, training runs in one process"):
        train(base_url="http://model.invalid/v1")


def test_a_failure_before_the_first_step_does_not_claim_the_folder(train):
    with pytest.raises(KshotError):
        train(max_tokens=5)
    assert train(steps=1).to_dict()["steps"] == 2


def test_the_command_prints_json_and_takes_the_ablations_as_flags(files, options, tmp_path):
    flags = ["--no-mining", "--no-task-prompt", "--no-rank-loss", "--no-multi-task", "--json"]
    result = CliRunner().invoke(main, [*arguments(files, tmp_path / "out", **options), *flags])
    assert json.loads(result.stdout)["retriever"] == f"udr:checkpoint={tmp_path / 'out'}"
    settings = json.loads((tmp_path / "out" / "manifest.json").read_text())["settings"]
    assert not any(settings[name] for name in ("mining", "task_prompt", "rank_loss", "multi_task"))


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from kshot.cli import main\n"
        "for method in ('udr', 'insquad'): main(['train', method, '--help'], standalone_mode=False)\n"
        "assert not {'torch', 'transformers', 'faiss'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--no-rank-loss" in shown and "--lambda" in shown


def test_gradient_checkpointing_keeps_fewer_activations_and_trains_the_same(train, tmp_path):
    kept = {}
    for checkpointing in (False, True):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each, sizes=sizes: sizes.append(each.numel()) or each, lambda each: each
        ):
            train(str(checkpointing), gradient_checkpointing=checkpointing, dropout=0.1, mining=False)
        kept[checkpointing] = sum(sizes)
    assert kept[True] < kept[False] / 10
    assert_alike(tmp_path / "True", tmp_path / "False")
