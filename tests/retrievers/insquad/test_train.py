import json

import numpy as np
import pytest

import kshot
from kshot.errors import KshotError
from kshot.plugin import Corpus, Documents
from kshot.retrievers.insquad.train import InSQuaDTrainer
from kshot.training.api import settings_of

import trainable


@pytest.fixture
def records(tmp_path):
    """A query names a topic, which only training can connect with the words of its documents."""
    made = []
    for number, row in enumerate(trainable.rows(60)):
        others = [other["text"] for other in trainable.rows(30, number) if other["label"] != row["label"]][:12]
        query = f"{row['label']} {trainable.FILLER[number % 8]} {trainable.FILLER[number // 8]}"
        made.append({"query": query, "positives": [row["text"]], "negatives": others})
    return made


@pytest.mark.slow
@pytest.mark.parametrize("function", ["fl", "gc", "ld"])
def test_training_lowers_the_held_out_loss_and_its_checkpoint_runs_both_stages(
    function, records, tmp_path, brisk_model, tiny_encoder
):
    reworded = [each | {"paraphrases": [" ".join(reversed(each["positives"][0].split()))]} for each in records]
    options = {"encoder": tiny_encoder, "model": brisk_model, "rank": 0, "learning_rate": 0.01, "epochs": 5}
    path = trainable.write(tmp_path / "records.jsonl", reworded)
    training = kshot.train("insquad", path, out=tmp_path / "out", function=function, **options)
    before, after = (each["figures"]["records"] for each in training.to_dict()["development"])
    assert after["loss"] < before["loss"] and after["recall@5"] > before["recall@5"]
    assert training.to_dict()["requests"]["computed"] == 0

    kshot.evaluate(
        trainable.files(tmp_path), training.retriever, model=brisk_model, k=2, budget=4, out=tmp_path / "run"
    )
    method = json.loads(next((tmp_path / "run").rglob("result.json")).read_text())["method"]
    assert [each["method"] for each in method["checkpoints"]] == [f"insquad-{function}"] and not method["encoders"]


def test_missing_paraphrases_are_written_only_if_lambda_needs_them(records, tmp_path, brisk_model, tiny_encoder):
    path = trainable.write(tmp_path / "records.jsonl", records[:5])
    options = {"encoder": tiny_encoder, "model": brisk_model}
    assert kshot.train("insquad", path, dry_run=True, lambda_=0, **options).to_dict()["to_compute"] == 0
    assert kshot.train("insquad", path, dry_run=True, **options).to_dict()["to_compute"] == 5
    assert kshot.train("insquad", path, out=tmp_path / "out", **options).to_dict()["requests"]["computed"] == 5


class Rewords:
    def __init__(self, *known):
        self.known = known

    def paraphrase(self, texts):
        return [text.upper() if text in self.known else None for text in texts]

    def questions(self, texts):
        return [f"{text}?" if text in self.known else None for text in texts]


def trainer(**changes):
    record = Documents("q", ("a", "b"), tuple("cdefg"))
    return InSQuaDTrainer(settings_of(InSQuaDTrainer, None, changes), Corpus([record], []))


def test_a_batch_holds_the_kept_paraphrases_and_a_fresh_draw_of_negatives():
    insquad = trainer(negatives=2)
    batches = insquad.batches(insquad.first(Rewords("b")), 0)
    texts = {"".join(passage.body for passage in next(batches).passages["shared"]) for _ in range(9)}
    assert len(texts) > 1
    assert all(each[:3] + each[5:] == "qabB" and set(each[3:5]) < set("cdefg") for each in texts)


def test_a_model_that_only_copies_is_refused():
    with pytest.raises(KshotError, match="no usable paraphrase"):
        trainer().first(Rewords())
    with pytest.raises(KshotError, match="no usable question"):
        trainer(questions=True).first(Rewords())


def test_questions_stand_in_for_the_documents_and_it_is_they_that_are_paraphrased():
    insquad = trainer(questions=True)
    query, *documents = next(insquad.batches(insquad.first(Rewords("a", "c", "a?")), 0)).passages["shared"]
    texts = [passage.body for passage in documents]
    assert (query.body, texts[:2], sorted(texts[2:7]), texts[7:]) == ("q", ["a?", "b"], ["c?", *"defg"], ["A?"])


def test_training_takes_the_nearest_negatives_and_development_takes_all():
    record = Documents("red fox", ("a",), ("a dog", "the red fox ran", "a cat", "a fox"))
    insquad = InSQuaDTrainer(
        settings_of(InSQuaDTrainer, None, {"nearest": 2, "lambda_": 0}), Corpus([record], [record])
    )
    material, measured = insquad.first(Rewords()), []
    trained = {passage.body for passage in next(insquad.batches(material, 0)).passages["shared"]}
    insquad.measure(material, lambda _, passages: measured.extend(passages) or np.eye(6, dtype=np.float32))
    assert trained == {"red fox", "a", "the red fox ran", "a fox"} and len(measured) == 6
