"""Prefixes, prompts and token vectors, against the libraries themselves. Plain embeddings are tested with sbert."""

import json
import shutil

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer, RobertaConfig, RobertaModel

from kshot import Context, KshotError
from kshot.io.hashing import digest
from kshot.models.encoder import CachedEncoder
from kshot.models.store import Store
from kshot.plugin import DEFAULT_ENCODER
from kshot.selection.resources import OpenEncoders, Resources

TEXTS = ["Rain", "My puppy will not stop barking all through the night.", "☃ again"]


@pytest.fixture(scope="module")
def encoder():
    return CachedEncoder(DEFAULT_ENCODER)


@pytest.fixture(scope="module")
def states():
    return last_layer(DEFAULT_ENCODER)


def last_layer(name):
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).requires_grad_(False)
    return lambda text: model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=-1).numpy()


@pytest.mark.slow
def test_a_prefix_is_read_but_not_pooled_and_has_its_own_place_in_the_cache(encoder, states):
    for prefix, skipped in (("the input: ", 4), ("", 0), ("query: ", 3)):  # [CLS] goes with the prefix
        expected = [unit(states(prefix + text)[skipped:].mean(0)) for text in TEXTS]
        np.testing.assert_allclose(encoder.encode(TEXTS, prefix), expected, atol=1e-5)
    assert Store("embeddings").get([digest(encoder.location.revision, TEXTS[0])])


@pytest.mark.slow
def test_the_first_word_is_pooled_although_its_token_holds_the_prefixs_last_space(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2", pad_token="<|endoftext|>")
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    RobertaModel(RobertaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(tmp_path)
    expected = unit(last_layer(tmp_path)("Input: red wine")[2:].mean(0))
    np.testing.assert_allclose(CachedEncoder(str(tmp_path)).encode(["red wine"], "Input: "), [expected], atol=1e-5)


def test_a_prefix_that_fills_the_encoder_is_refused(encoder):
    with pytest.raises(KshotError, match="leaves no room for a text in the 256 tokens"):
        encoder.encode(TEXTS, "word " * 254)


def test_token_vectors_leave_out_special_tokens_and_padding_but_not_unknown_words(encoder, states):
    texts = [*TEXTS, "", TEXTS[0]]
    found = encoder.token_vectors(texts)
    assert [len(each) for each in found] == [1, 11, 2, 0, 1]
    for text, vectors in zip(texts, found, strict=True):
        np.testing.assert_allclose(vectors, unit(states(text)[1:-1]), atol=1e-5)


def test_only_the_most_recently_used_token_vectors_are_kept(encoder, monkeypatch):
    monkeypatch.setattr("kshot.models.encoder._TOKEN_BYTES_KEPT", 2 * 384 * 4)
    red, green, blue = encoder.token_vectors(["red", "green", "blue"])
    assert encoder.token_vectors(["green"])[0] is green
    assert encoder.token_vectors(["red"])[0] is not red
    assert encoder.token_vectors(["green"])[0] is green
    assert encoder.token_vectors(["blue"])[0] is not blue


@pytest.mark.parametrize("include_prompt", [True, False])
def test_saved_prompts_are_followed_as_sentence_transformers_follows_them(tiny_encoder, tmp_path, include_prompt):
    model = SentenceTransformer(tiny_encoder, prompts={"query": "query: ", "document": "passage: "})
    model.set_pooling_include_prompt(include_prompt)
    model.save(folder := str(tmp_path / "prompted"), create_model_card=False)

    def embedded(role, prefix=None):
        return Context("t", "", 0, Resources(OpenEncoders())).embedding(folder, role, prefix)(TEXTS)

    for found, expected in [
        (embedded("query"), model.encode_query(TEXTS)),
        (embedded("document"), model.encode_document(TEXTS)),
        (embedded("query", "mine: "), model.encode(TEXTS, prompt="mine: ")),
        (embedded("query", ""), model.encode(TEXTS)),
    ]:
        np.testing.assert_allclose(found, unit(torch.tensor(expected)), atol=1e-5)
    assert not np.allclose(embedded("query"), embedded("document"), atol=1e-3)


def test_an_encoders_own_code_runs_only_if_it_is_trusted(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "own")
    (folder / "own.py").write_text(
        "from transformers import BertConfig, BertModel\n"
        "class Config(BertConfig):\n    model_type = 'own-bert'\n"
        "class Model(BertModel):\n    config_class = Config\n"
    )
    own = {"model_type": "own-bert", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    with pytest.raises(KshotError, match="--trust-remote-code"):
        OpenEncoders().encoder(str(folder)).encode(TEXTS)
    trusted = OpenEncoders(trust_remote_code=True).encoder(str(folder))
    np.testing.assert_allclose(trusted.encode(TEXTS), CachedEncoder(tiny_encoder).encode(TEXTS), atol=1e-5)


@pytest.mark.parametrize(
    ("texts", "warning"),
    [
        (["word " * 255, "word " * 254], "1 of 2 texts are longer than the 256 tokens"),
        (["لم تصل بطاقتي الجديدة بعد", "Моя новая карта ещё не пришла"], "2 of 2 texts have words"),
        (["บัตรใหม่ของฉันยังไม่มา", "My card has not come"], "1 of 2 texts have words"),
        (["Meine neue Karte ist nicht da", "a b c", "12 34 56 78 90 12 34", "find . -name '*.py' | xargs wc -l"], None),
    ],
)
def test_texts_that_the_encoder_cannot_read_are_counted_once_also_from_the_cache(encoder, caplog, texts, warning):
    encoder.encode(texts)
    caplog.clear()
    again = CachedEncoder(DEFAULT_ENCODER)
    again.encode(texts)
    again.encode(texts)
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])
    assert "_model" not in vars(again)
