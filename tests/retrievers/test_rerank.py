import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import kshot
from kshot import Context, Demo, KshotError, Query
from kshot.models.encoder import CachedCrossEncoder
from kshot.plugin import offline_context
from kshot.retrievers.rerank import DEFAULT_CROSS_ENCODER, Rerank
from kshot.selection.registry import resolve
from kshot.selection.resources import OpenEncoders, Resources

QUERY = "How many people live in Berlin?"
TEXTS = ["How many people live in fear?", "Berlin has 3.5 million inhabitants.", "Berlin is known for museums.", "Rain"]


def chosen(retriever, context, k):
    retriever.index([Demo("", text, "") for text in TEXTS], context)
    return retriever.select([Query("", QUERY)], k)[0]


@pytest.mark.slow
def test_the_order_is_that_of_the_cross_encoders_logits_which_come_from_disk_the_second_time():
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_CROSS_ENCODER)
    model = AutoModelForSequenceClassification.from_pretrained(DEFAULT_CROSS_ENCODER)
    with torch.inference_mode():
        logits = np.array([model(**tokenizer(QUERY, text, return_tensors="pt")).logits.item() for text in TEXTS])
    resources = Resources(OpenEncoders())
    assert chosen(Rerank(), Context("t", "", 0, resources), 4) == np.argsort(-logits).tolist()
    assert logits.argmax() == 1 and list(resources.encoders) == [DEFAULT_CROSS_ENCODER]
    assert chosen(Rerank(shortlist=1), Context("t", "", 0, resources), 1) == [0]  # BM25's best

    again = CachedCrossEncoder(DEFAULT_CROSS_ENCODER)
    np.testing.assert_allclose(again.scores([(QUERY, text) for text in TEXTS]), logits, atol=1e-4)
    assert "_model" not in vars(again)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("word " * 256, "1 of 2 pairs of texts are longer than the 512 tokens"),
        ("لم تصل بطاقتي الجديدة بعد", "1 of 2 pairs of texts have words"),
        ("My card has not come", None),
    ],
    ids=["long", "foreign", "read"],
)
def test_pairs_that_the_cross_encoder_cannot_read_are_counted(caplog, text, warning):
    CachedCrossEncoder(DEFAULT_CROSS_ENCODER).scores([(text, text), (QUERY, "Rain")])
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])


def test_further_options_go_to_the_first_retriever():
    assert len(chosen(resolve("rerank:by=mmr,w=1,shortlist=2").make(), offline_context(), 3)) == 3
    with pytest.raises(KshotError, match="w must be a number from 0 to 1"):
        resolve("rerank:by=mmr,w=2")


@pytest.mark.parametrize(
    ("spec", "message"),
    [("by=sbrt", "Did you mean sbert"), ("by=./mine.py", "Unknown installed"), ("k2=1", "option of bm25")],
)
def test_a_wrong_first_retriever_is_refused_before_any_work(spec, message):
    with pytest.raises(KshotError, match=message):
        resolve(f"rerank:{spec}")


def test_a_model_without_a_trained_head_is_refused(tiny_encoder):
    with pytest.raises(KshotError, match="is not a cross-encoder"):
        CachedCrossEncoder(tiny_encoder).scores([(QUERY, "Rain")])


@pytest.mark.slow
def test_the_classifier_control_does_not_take_the_cross_encoder_for_a_sentence_encoder(brisk_model, tiny_encoder):
    specs = [
        "rerank:shortlist=2",
        f"rerank:shortlist=2,by=sbert,encoder={tiny_encoder}",
        f"sbert:encoder={tiny_encoder}",
    ]
    report = kshot.evaluate("trec", specs, model=brisk_model, k=1, pool_size=30, limit=8)
    lexical, dense, alone = (result["controls"] for result in report.to_dict()["results"])
    assert "classifier+encoder" not in lexical
    assert dense["classifier+encoder"] == alone["classifier+encoder"]
