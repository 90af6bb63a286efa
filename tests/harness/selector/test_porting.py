"""A saved selector's encoders in ONNX Runtime, held to what torch gives."""

import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

from kshot import Selector
from kshot.models.encoder import CachedEncoder
from kshot.models.portable import Portable

from samples import POOL, ROWS

TEXTS = [text for text, _ in ROWS] + ["Größe 字 [SEP]", "long " * 900]
PROGRAM = """
import json, sys, kshot
selector = kshot.Selector.load(sys.argv[1])
selector.add([("reset my password", "account")])
selector.save(sys.argv[1])
print(json.dumps([[demo.id for demo in demos] for demos in selector.select(sys.argv[2:])]))
assert not {"torch", "transformers", "huggingface_hub"} & set(sys.modules)
"""


@pytest.mark.slow
@pytest.mark.parametrize("retriever", ["fitted:encoder={}", "sbert:encoder={},query_prefix=find: ", "udr"])
def test_it_picks_the_rows_that_torch_picks_with_the_encoder_gone(retriever, tiny_encoder, tmp_path, caplog):
    spec = retriever.format(shutil.copytree(tiny_encoder, tmp_path / "encoder"))
    Selector.fit(POOL, spec, k=4).save(tmp_path / "selector")
    assert "are longer than" not in caplog.text
    with_torch = Selector.fit(POOL, spec, k=4)
    with_torch.add([("reset my password", "account")])
    shutil.rmtree(tmp_path / "encoder")
    found = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, tmp_path / "selector", *TEXTS]))
    assert found == [[demo.id for demo in demos] for demos in with_torch.select(TEXTS)]
    assert "torch" not in (tmp_path / "selector/requirements.txt").read_text()


@pytest.mark.parametrize("retriever", ["instructor", "set-bsr"])
def test_a_retriever_that_needs_more_than_a_vector_for_a_text_keeps_torch(retriever, tiny_encoder, tmp_path):
    selector = Selector.fit(POOL, f"{retriever}:encoder={tiny_encoder}", k=4)
    selector.save(tmp_path / "selector")
    assert not list(tmp_path.rglob("*.onnx")) and "torch" in (tmp_path / "selector/requirements.txt").read_text()
    assert Selector.load(tmp_path / "selector").select(TEXTS) == selector.select(TEXTS)


def test_a_conversion_that_gives_other_vectors_is_not_kept(tiny_encoder, tmp_path, monkeypatch, caplog):
    selector, real = Selector.fit(POOL, f"sbert:encoder={tiny_encoder}"), Portable.vectors
    before = selector.select(TEXTS)
    monkeypatch.setattr(Portable, "vectors", lambda self, ids: np.roll(real(self, ids), 1, axis=1))
    selector.save(tmp_path / "selector")
    assert "its vectors differ" in caplog.text and not list(tmp_path.rglob("*.onnx"))
    assert selector.select(TEXTS) == before


def test_queries_go_on_while_a_row_is_being_added(tiny_encoder, tmp_path, monkeypatch):
    Selector.fit(POOL, f"fitted:encoder={tiny_encoder}").save(tmp_path / "selector")
    selector, real = Selector.load(tmp_path / "selector"), CachedEncoder._compute
    entered, released = threading.Event(), threading.Event()

    def held_up(self, texts, prompt=None):
        if "a new row" in texts:
            entered.set()
            assert released.wait(60)
        return real(self, texts, prompt)

    monkeypatch.setattr(CachedEncoder, "_compute", held_up)
    before = selector.predict(TEXTS), selector.prompt(TEXTS[0])
    (adding := threading.Thread(target=selector.add, args=([("a new row", "bug")],))).start()
    assert entered.wait(60)
    assert (selector.predict(TEXTS), selector.prompt(TEXTS[0])) == before and adding.is_alive()
    released.set()
    adding.join()
    assert len(selector.pool) == len(POOL) + 1
