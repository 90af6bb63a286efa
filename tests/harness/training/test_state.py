"""A training's folder among the user's files, and beside another training."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import kshot
from kshot.errors import KshotError
from kshot.io.atomic import DRAFT
from kshot.io.folder import check_folder, claimed
from kshot.training.state import Folder, State, written_in

import trainable


@pytest.mark.parametrize("name", ["log.jsonl", "unfinished/essay.txt", "weights.safetensors", "manifest.json"])
def test_a_users_file_stops_training_before_anything_is_read(tmp_path, name):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text('{"step": 1, "loss": 0.5}\n')
    with pytest.raises(KshotError, match=f"{name.partition('/')[0]} exists and may hold someone's work"):
        kshot.train("udr", "no-such-task", out=tmp_path, model="no-such-model")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [file]
    assert file.read_text() == '{"step": 1, "loss": 0.5}\n'


def test_what_a_killed_training_left_is_ours(tmp_path):
    folder = Folder(tmp_path, {})
    folder.save_material(0, {"a": np.zeros(1)})
    (tmp_path / "unfinished" / f".state.safetensors.0123abcd{DRAFT}").touch()
    check_folder(tmp_path, written_in(tmp_path))
    folder.save(State(losses=[1.0]))
    check_folder(tmp_path, written_in(tmp_path))
    assert folder.open().losses == [1.0]


def test_of_two_trainings_in_one_folder_the_second_is_refused(tmp_path, brisk_model, tiny_encoder):
    files, out = trainable.files(tmp_path), tmp_path / "out"
    options = {"model": brisk_model, "encoder": tiny_encoder, "candidates": 3, "list_size": 3, "steps": 1, "out": out}
    with ThreadPoolExecutor(1) as thread:
        with claimed(out, {}):
            second = thread.submit(kshot.train, "udr", files, seed=1, **options)
            first = kshot.train("udr", files, seed=0, **options)
        with pytest.raises(KshotError, match=r"differs in its seed \(0, not 1\)"):
            second.result()
    assert kshot.train("udr", files, seed=0, **options).to_dict()["weights_hash"] == first.to_dict()["weights_hash"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_resumed_state_no_longer_maps_the_file_that_it_will_replace(tmp_path):
    folder = Folder(tmp_path, {})
    folder.save(State({"w": torch.ones(3)}, {"m": torch.ones(3)}))
    folder.save_material(0, {"a": np.ones(3)})
    state, material = folder.open(), folder.material(0)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert state.weights["w"].tolist() == material["a"].tolist() == [1, 1, 1]
