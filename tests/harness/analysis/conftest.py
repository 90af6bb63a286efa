import json
import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from samples import POOL, ROWS, kshot, own_files, write_csv


@pytest.fixture
def out(tmp_path):
    return tmp_path / "analysis"


@pytest.fixture
def analyze(tmp_path, brisk_model, out):
    """`kshot analyze --json`, on the sample rows unless a task is named. A failure gives its message."""

    def analyze(kind, *options, fails=False):
        files = [] if "-t" in options else own_files(tmp_path)
        result = kshot("analyze", kind, *files, "--model", brisk_model, "--out", out, "--json", *options, fails=fails)
        return result.stderr if fails else json.loads(result.stdout)

    return analyze


@pytest.fixture
def task(tmp_path):
    """Writes a task's YAML file over the sample rows. Keywords replace its keys."""
    files = {"train": write_csv(tmp_path / "train.csv", POOL), "test": write_csv(tmp_path / "test.csv", ROWS)}

    def task(name="tickets", **keys):
        definition = {
            **{"format": 1, "name": name, "version": 1, "family": name, "corpus": name, "kind": "classification"},
            "labels": ["billing", "bug", "delivery"],
            "metrics": ["accuracy"],
            "templates": {"plain": {"input": "{text}", "demonstration": "{input} => {target}"}},
            "sources": {"files": files},
        }
        (tmp_path / f"{name}.yaml").write_text(json.dumps(definition | keys))
        return tmp_path / f"{name}.yaml"

    return task


@pytest.fixture(scope="session")
def other_model(tmp_path_factory, brisk_model):
    """Like `brisk_model`, but with other weights and a shorter context."""
    folder = shutil.copytree(brisk_model, tmp_path_factory.mktemp("other") / "other-gpt2")
    torch.manual_seed(1)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder, n_positions=256)).save_pretrained(folder)
    return str(folder)
