"""The manual's commands for a light install and its DSPy program, run as they stand in an empty environment."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import kshot
from kshot import Selector
from kshot.io.read import read_table

from loopback import Loopback, text
from packaging_files import clone, expected_files, files_in
from samples import POOL, ROWS, write_csv

ROOT = Path(__file__).parents[3]
TEXTS = [each for each, _ in ROWS]
DSPY = "dspy==3.5.1"
SERVE = """
import importlib.util, json, pickle, sys, kshot
assert not importlib.util.find_spec("torch") and kshot.__file__.startswith(sys.prefix)
folder, *texts = sys.argv[1:]
selector = pickle.loads(pickle.dumps(kshot.Selector.load(folder)))
labels = [selector.predict(texts)[0].label, selector.parse("**Bug**")]
print(json.dumps({"prompts": [selector.prompt(text) for text in texts], "labels": labels}))
selector.add([("reset my password", "bug")])
selector.remove([selector.pool[-1].id])
selector.save(folder)
"""
IN_DSPY = """
import sys
dspy.configure(lm=dspy.LM("openai/any", model_type="chat", api_base=sys.argv[1], api_key="none", cache=False))
pairs = [("the invoice is high", "billing"), ("the page crashes", "bug")]
rows = [dspy.Example(text=text, label=label).with_inputs("text") for text, label in pairs]
right = lambda row, answer, trace=None: row.label == answer.label
compiled = dspy.BootstrapFewShot(metric=right).compile(route, trainset=rows)
compiled.save("program", save_program=True)
loaded = dspy.load("program", allow_pickle=True)
print(dspy.Evaluate(devset=rows, metric=right, num_threads=2)(loaded).score, loaded(text="my parcel").label)
"""


def from_the_manual(words):
    pages = "".join((ROOT / "docs/guides" / name).read_text() for name in ("production.md", "application.md"))
    blocks = re.findall(r"(?s)```\w+\n(.*?)```", pages)
    (found,) = [block for block in blocks if words in block]
    return found


def as_the_last_demonstration(call):
    reply = text(call.body["messages"][-2]["content"])
    reply.body["choices"][0]["finish_reason"] = "stop"
    return reply


def required(selector, folder):
    selector.save(folder)
    return {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().splitlines()[1:]}


def link_with_dependencies(requirement, folder, done):
    """As pip would install it, but from this environment, since torch is too large to download for a test."""
    if (key := (requirement.name, frozenset(requirement.extras))) in done:
        return
    done.add(key)
    installed = distribution(requirement.name)
    for top in {file.parts[0] for file in installed.files} - {"..", *(path.name for path in folder.iterdir())}:
        (folder / top).symlink_to(installed.locate_file(top))
    for each in map(Requirement, installed.requires or ()):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *requirement.extras)):
            link_with_dependencies(each, folder, done)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it makes symbolic links")
def test_a_selector_with_an_encoder_needs_nothing_but_its_requirements(tmp_path, tiny_encoder):
    selector, done = Selector.fit(POOL, f"sbert:encoder={tiny_encoder}", k=2), set()
    (plugins := tmp_path / "site" / "kshot-0.dist-info").mkdir(parents=True)
    (plugins / "METADATA").write_text("Name: kshot\nVersion: 0\n")
    (plugins / "entry_points.txt").write_text(distribution("kshot").read_text("entry_points.txt"))
    for name in required(selector, tmp_path / "selector"):
        link_with_dependencies(Requirement(name), tmp_path / "site", done)
    program = "import kshot; print(kshot.Selector.load('selector').predict(['my parcel'])[0].label)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(["site", str(ROOT / "harness")])}
    served = subprocess.run([sys.executable, "-Sc", program], cwd=tmp_path, env=environment, capture_output=True)
    assert served.stdout.decode().strip() == selector.predict(["my parcel"])[0].label, served.stderr


def test_the_requirements_grow_with_what_the_retriever_uses(tmp_path, tiny_encoder):
    plain = required(Selector.fit(POOL), tmp_path / "a")
    assert not plain & {"torch", "transformers", "kshot"}
    dense = required(Selector.fit(POOL, f"sbert:encoder={tiny_encoder}"), tmp_path / "b")
    assert dense - plain == {"onnxruntime", "tokenizers"}
    (tmp_path / "mine.py").write_text("import json, sklearn\nfrom kshot.retrievers.bm25 import BM25\n")
    assert required(Selector.fit(POOL, f"{tmp_path}/mine.py:BM25"), tmp_path / "c") - plain == {"scikit-learn"}


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="the manual's commands are for a POSIX shell")
def test_selectors_serve_without_torch_and_inside_dspy(run, tmp_path, chat_model):
    """One test, so that the environment is made once."""
    run("-r", "bm25", "--model", chat_model, "--max-tokens", 120)
    kshot.export(tmp_path / "out", tmp_path / "selector")
    Selector.fit(POOL, "fitted:encoder=none", k=2).save(tmp_path / "fitted")
    clone(tmp_path / "clone")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {"PATH": path, "PYTHONPATH": "", "PIP_COMPILE": "0", "DSPY_CACHEDIR": str(tmp_path / "dspy")}
    environment |= {"no_proxy": "127.0.0.1", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}  # else DSPy downloads prices

    def call(*command):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    # A selector without a tokenizer goes first, while only its own few libraries are there.
    commands = from_the_manual("requirements.txt").replace("path/to/kshot", "./clone").replace("tuned/", "")
    call("sh", "-ec", commands.replace("selector/", "fitted/"))
    assert files_in(next(tmp_path.glob("serve/lib/*/site-packages/kshot")), "kshot") == expected_files()
    served = call("serve/bin/python", "-c", SERVE, "fitted", "my parcel is late")
    assert json.loads(served.stdout)["labels"] == ["delivery", "bug"]
    call("serve/bin/kshot", "add", "fitted", write_csv(tmp_path / "new.csv", ROWS))
    call("serve/bin/kshot", "predict", "fitted", "new.csv", "--out", "answered.xlsx")
    call("serve/bin/python", "-c", "import kshot; kshot.serve")
    assert [row["answer"] for row in read_table(tmp_path / "answered.xlsx").rows] == [label for _, label in ROWS]

    call("serve/bin/pip", "install", "-r", "selector/requirements.txt")
    served = call("serve/bin/python", "-c", SERVE, "selector", *TEXTS)
    scored = {row["input"]: row["prompt"] for row in kshot.inspect(tmp_path / "out")}
    assert (json.loads(served.stdout)["prompts"], served.stderr) == ([scored[each] for each in TEXTS], "")

    call("serve/bin/pip", "install", DSPY)
    with closing(Loopback()) as server:
        server.respond = as_the_last_demonstration
        program = from_the_manual("import dspy") + IN_DSPY
        assert call("serve/bin/python", "-c", program, server.url).stdout.splitlines()[-1] == "100.0 delivery"
