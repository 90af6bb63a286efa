import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from kshot.checkpoints.manifest import Architecture
from kshot.checkpoints.towers import Towers
from kshot.errors import KshotError
from kshot.models.encoder import CachedEncoder
from kshot.models.packed import has_bfloat16
from kshot.plugin import Passage

from tiny import MINILM

TEXTS = ["a", "Where is the nearest station ?", "", "a", "東京 is far " * 5]


def towers(encoder, **changes):
    shape = {"towers": ["q", "d"], "pooling": "mean", "normalise": True, "max_length": 64, "rank": 2}
    return Towers(Architecture(encoder=encoder, **shape | changes))


@pytest.mark.slow
def test_before_training_a_tower_is_the_sentence_encoder():
    expected = CachedEncoder(MINILM).encode(TEXTS)
    assert towers(MINILM).encode("d", [Passage(text) for text in TEXTS]) == pytest.approx(expected, abs=1e-5)


def test_cls_pooling_is_the_last_layers_first_vector_whatever_the_batch(tiny_encoder):
    model, tokenizer = AutoModel.from_pretrained(tiny_encoder), AutoTokenizer.from_pretrained(tiny_encoder)
    with torch.no_grad():
        expected = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, 0].numpy() for text in TEXTS]
    found = towers(tiny_encoder, pooling="cls", normalise=False, rank=0).encode("q", [Passage(text) for text in TEXTS])
    assert found == pytest.approx(np.array(expected), abs=1e-5)


def test_a_long_demonstration_loses_the_end_of_its_input_and_keeps_its_answer(tiny_encoder):
    passages = [
        Passage("one two " * 50, "\tgood"),
        Passage("one two " * 50, "\tno"),
        Passage("one two one two one two one", "\tgood"),
    ]
    good, no, shortened = towers(tiny_encoder, max_length=10).encode("d", passages)
    assert good == pytest.approx(shortened, abs=1e-6)
    assert good != pytest.approx(no, abs=1e-3)


def test_text_that_spells_a_special_token_stays_text(tiny_encoder):
    spelt, spaced = towers(tiny_encoder).encode("q", [Passage("a [SEP] b"), Passage("a [ sep ] b")])
    assert spelt == pytest.approx(spaced, abs=1e-6)


@pytest.mark.parametrize("rank", [0, 2])
def test_the_towers_are_separate(tiny_encoder, rank):
    pair, text = towers(tiny_encoder, rank=rank), [Passage("some text")]
    before = pair.encode("q", text)
    pair.load(
        {name: torch.randn_like(each) if name.startswith("d.") else each for name, each in pair.weights().items()}
    )
    assert pair.encode("q", text) == pytest.approx(before)
    assert pair.encode("d", text) != pytest.approx(before, abs=1e-2)


def test_packed_layers_give_the_stock_layers_vectors_and_gradients(tiny_encoder):
    stock, packed = towers(tiny_encoder), towers(tiny_encoder).place(torch.device("cpu"))
    weights, found = {name: torch.randn_like(each) / 10 for name, each in stock.weights().items()}, []
    for pair in (stock, packed):
        pair.load(weights)
        vectors = pair({tower: [Passage(text) for text in TEXTS] for tower in "qd"})
        (vectors["q"] @ vectors["d"].T).square().sum().backward()
        gradients = [each.grad.flatten() for each in pair.parameters() if each.requires_grad]
        found.append(torch.cat([vectors["d"].detach().flatten(), *gradients]).numpy())
    assert found[1] == pytest.approx(found[0], abs=1e-4)


@pytest.mark.skipif(not has_bfloat16(), reason="this CPU does not multiply in bfloat16")
def test_gradients_in_bfloat16_point_the_way_of_those_in_float32(tiny_encoder):
    weights, found = {name: torch.randn_like(each) / 10 for name, each in towers(tiny_encoder).weights().items()}, []
    for dtype in (torch.float32, torch.bfloat16):
        pair = towers(tiny_encoder).place(torch.device("cpu"), dtype)
        pair.load(weights)
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            vectors = pair({tower: [Passage(text) for text in TEXTS] for tower in "qd"})
        (vectors["q"] @ vectors["d"].T).square().sum().backward()
        found.append(torch.cat([each.grad.flatten() for each in pair.parameters() if each.requires_grad]))
    assert torch.cosine_similarity(*found, dim=0) > 0.99 and not torch.equal(*found)


def test_a_language_model_is_refused_as_an_encoder(tiny_model):
    with pytest.raises(KshotError, match="is not a text encoder"):
        towers(tiny_model)
