import json
import sys

import pytest

from samples import kshot, kshot_process


def test_lists_are_objects_with_names():
    retrievers = json.loads(kshot("list", "retrievers", "--json").stdout)
    assert {each["name"] for each in retrievers} >= {"bm25", "random", "sbert", "zero-shot"}
    assert {each["name"] for each in retrievers if each["ceiling"]} == {"oracle-feedback", "oracle-leak"}
    assert {each["name"] for each in json.loads(kshot("list", "annotators", "--json").stdout)} >= {"mfl", "random"}
    assert "oracle-leak (ceiling)" in kshot("list", "retrievers").stdout
    tasks = {each["name"]: each for each in json.loads(kshot("list", "tasks", "--json").stdout)}
    assert "builtin" in tasks["trec"]["sources"]
    assert "never been loaded" in kshot("list", "tasks").stdout


def test_an_unknown_command_gets_the_nearest():
    assert "Did you mean inspect" in kshot("inspct", fails=True).stderr


@pytest.mark.slow
@pytest.mark.parametrize("arguments", ["--help", "run --help", "list tasks", "list retrievers", "list annotators"])
def test_help_and_lists_import_nothing_heavy(arguments):
    result = kshot_process(*arguments.split(), command=[sys.executable, "-X", "importtime", "-m", "kshot"], check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "transformers", "faiss", "evaluate", "datasets"}
