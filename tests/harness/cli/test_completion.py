"""Completion, through the protocol that click's scripts speak."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kshot.cli import main

from samples import kshot


def request(line, shell="bash"):
    words = line.split(" ")
    at = words[-1] if shell == "fish" else str(len(words) - 1)
    return {"_KSHOT_COMPLETE": f"{shell}_complete", "COMP_WORDS": line, "COMP_CWORD": at}


def complete(line, shell="bash"):
    return CliRunner().invoke(main, prog_name="kshot", env=request(line, shell), catch_exceptions=False).stdout.split()


@pytest.mark.parametrize(
    ("line", "what"),
    [
        ("kshot run -t ", "tasks"),
        ("kshot train udr -t ", "tasks"),
        ("kshot run -r bm25 -r ", "retrievers"),
        ("kshot check ", "retrievers"),
        ("kshot run --annotator ", "annotators"),
    ],
)
def test_every_listed_name_is_offered(line, what):
    listed = json.loads(kshot("list", what, "--json").stdout)
    assert complete(line) == sorted(f"plain,{each['name']}" for each in listed)


@pytest.mark.parametrize(
    ("shell", "expected"),
    [("bash", "plain,sst2 plain,sst5"), ("fish", "plain,sst2 plain,sst5"), ("zsh", "plain sst2 _ plain sst5 _")],
)
def test_each_shell_gets_the_names_that_start_as_typed(shell, expected):
    assert complete("kshot run -t sst", shell) == expected.split()


@pytest.mark.parametrize("line", ["-r ./mi", "-r mine.p", "-t ~/tasks/", "-t ../", "--annotator /opt/"])
def test_a_path_is_left_to_the_shell(line):
    assert complete(f"kshot run {line}") == [f"file,{line.split()[1]}"]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_an_installed_plugin_without_importing_it_or_torch(tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kshot.retrievers]\nmdl-mine = mine:Mine\n")
    for name in ("mine", "torch", "transformers", "faiss"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    script = (
        'eval "$(_KSHOT_COMPLETE=bash_source kshot)"\n'
        "COMP_WORDS=(kshot run -r md) COMP_CWORD=3\n"
        '_kshot_completion kshot; echo "${COMPREPLY[@]}"'
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True) == "mdl mdl-mine\n"
