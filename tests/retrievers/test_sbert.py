import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from kshot import Context, Demo, Query
from kshot.models.encoder import CachedEncoder
from kshot.plugin import DEFAULT_ENCODER
from kshot.retrievers.sbert import SBERT
from kshot.selection.resources import OpenEncoders, Resources

TEXTS = ["The stock market fell.", "My puppy will not stop barking all through the night.", "Rain", "Rain"]


def mean_pooled(name):
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    with torch.inference_mode():
        means = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in TEXTS]
    return torch.nn.functional.normalize(torch.stack(means)).numpy()


@pytest.mark.slow
def test_embeddings_are_unit_means_without_padding_and_come_from_disk_the_second_time():
    vectors = CachedEncoder(DEFAULT_ENCODER).encode(TEXTS)
    np.testing.assert_allclose(vectors, mean_pooled(DEFAULT_ENCODER), atol=1e-5)
    again = CachedEncoder(DEFAULT_ENCODER)
    np.testing.assert_array_equal(again.encode(TEXTS[::-1]), vectors[::-1])
    assert "_model" not in vars(again)


@pytest.mark.slow
def test_a_folder_is_an_encoder_and_new_weights_in_it_get_new_embeddings(tmp_path):
    model = AutoModel.from_pretrained(DEFAULT_ENCODER)
    AutoTokenizer.from_pretrained(DEFAULT_ENCODER).save_pretrained(folder := str(tmp_path / "encoder"))
    for _ in range(2):
        model.encoder.layer[0].output.dense.weight.data *= -1
        model.save_pretrained(folder)
        np.testing.assert_allclose(CachedEncoder(folder).encode(TEXTS), mean_pooled(folder), atol=1e-5)


def test_neighbours_are_by_meaning():
    retriever = SBERT()
    retriever.index([Demo("", text, "") for text in TEXTS], Context("t", "", 0, Resources(OpenEncoders())))
    queries = [Query("", "a noisy dog"), Query("", "share prices dropped"), Query("", "wet weather")]
    assert retriever.select(queries, 1) == [[1], [0], [2]]
