"""`kshot new-retriever`, as far as a plugin that is installed and found."""

import json
import os
import subprocess
import sys
from importlib.metadata import distributions

import pytest

import kshot as library

from samples import kshot, kshot_process


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_plugin_installs_is_listed_and_passes_its_tests(tmp_path):
    assert "kshot check near-runs" in kshot("new-retriever", "near-runs").stderr
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run([*pip, "--target", "site", "./near-runs"], check=True, capture_output=True)
    [installed] = distributions(path=["site"])
    assert (installed.name, installed.requires) == ("kshot-near-runs", None)

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    listed = json.loads(kshot_process("list", "retrievers", "--json", env=environment).stdout)
    assert "near-runs" in [each["name"] for each in listed]
    checked = kshot_process("check", "near-runs:n=2", "--json", env=environment)
    assert (checked.returncode, set(json.loads(checked.stdout)["checks"].values())) == (0, {"passed"})
    tests = kshot_process("-q", command=[sys.executable, "-m", "pytest"], cwd="near-runs", env=environment)
    assert "2 passed" in tests.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "cannot name a retriever") for name in ("", "Mine", "2nd", "a b", "../up", "a.b", "a-", "é", "a\n")),
        pytest.param("a" * 41, "cannot name a retriever", id="too long"),
        ("bm25", "already a retriever called bm25"),
        ("zero_shot", "already a retriever called zero-shot"),
        ("oracle-leak", "already a retriever called oracle-leak"),
        ("class", "Python keyword"),
        *((name, "already a module") for name in ("json", "winreg", "kshot", "torch", "rank-bm25")),
    ],
)
def test_a_name_that_would_not_work_is_refused_and_nothing_is_written(tmp_path, name, message):
    assert message in kshot("new-retriever", name, "--out", "out", fails=True).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["none", "query", "retriever", "k_9"])
def test_a_name_is_never_mistaken_for_one_that_the_module_uses(name):
    namespace = {}
    exec((library.new_retriever(name) / "src" / f"{name}.py").read_text(), namespace)
    assert namespace["Query"] is library.Query
    assert sum(hasattr(each, "select") for each in namespace.values()) == 1


def test_an_existing_folder_is_used_but_no_file_in_it_is_replaced(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # as under `python -m kshot`
    (tmp_path / "afresh").mkdir()
    (readme := tmp_path / "afresh" / "README.md").write_text("my notes")
    assert "README.md exists" in kshot("new-retriever", "afresh", fails=True).stderr
    assert (list(readme.parent.iterdir()), readme.read_text()) == ([readme], "my notes")
    readme.unlink()
    kshot("new-retriever", "afresh")
    assert (tmp_path / "afresh" / "pyproject.toml").exists()


def test_a_failure_to_write_leaves_no_file(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "tests").touch()
    assert "Cannot write to out" in kshot("new-retriever", "afresh", "--out", "out", fails=True).stderr
    assert [path.name for path in (tmp_path / "out").rglob("*") if path.is_file()] == ["tests"]


def test_a_stopped_command_goes_on_and_a_finished_one_is_not_repeated(tmp_path):
    kshot("new-retriever", "afresh")
    assert "exists already" in kshot("new-retriever", "afresh", fails=True).stderr
    (last := tmp_path / "afresh" / "tests" / "test_afresh.py").unlink()
    kshot("new-retriever", "afresh")
    assert last.is_file()
