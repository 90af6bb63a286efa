"""InSQuaD's training: one encoder learns which documents answer a query. The language model only rewrites them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from kshot.plugin import (
    DEFAULT_ENCODER,
    Arrays,
    Batch,
    Corpus,
    Design,
    Documents,
    Encode,
    KshotError,
    Passage,
    Teacher,
    TrainingSettings,
    Vectors,
    seeded,
    shuffled_batches,
    top,
)
from kshot.retrievers.embedding import TOWER
from kshot.retrievers.insquad.records import (
    Written,
    as_questions,
    packed,
    unpacked,
    with_nearest,
    with_paraphrases,
    written,
)

if TYPE_CHECKING:
    from torch import Tensor

    from kshot.retrievers.insquad.loss import Sets

_RETRIEVED = 5


class InSQuaDSettings(TrainingSettings):
    function: Literal["fl", "gc", "ld"] = Field(description="Facility location, graph cut or log-determinant.")
    lambda_: float = Field(ge=0, le=1, description="The weight of the diversity loss. At 0 nothing is paraphrased.")
    negatives: int | None = Field(ge=1, description="A record brings at most this many to a batch, drawn afresh.")
    loss: Literal["paper", "official", "margin", "contrastive"] = Field(
        description="The paper's; the official code's; the paper's with a margin; or a control with no set function."
    )
    nearest: int | None = Field(None, ge=1, description="Train on only this many negatives of a record: BM25's best.")
    questions: bool = Field(False, description="Train on a model-written question for each document, as the code does.")


_PAPER: dict[str, Any] = {
    **{"encoder": "sentence-transformers/all-mpnet-base-v2", "rank": 0, "pooling": "mean", "max_length": 384},
    **{"rows": 15_500, "dev_rows": 500, "epochs": 7, "steps": None, "seed": 0, "batch_size": 32, "accumulation": 1},
    **{"learning_rate": 3e-5, "warmup": 0.06, "weight_decay": 0.01, "clip": 0, "dropout": 0.1},
    **{"function": "gc", "lambda_": 0.5, "negatives": None, "loss": "paper"},
}
_SMALL: dict[str, Any] = _PAPER | {
    **{"encoder": DEFAULT_ENCODER, "rank": 8, "max_length": 128, "rows": 1_469, "dev_rows": 80},
    **{"epochs": 1, "batch_size": 4, "learning_rate": 1.5e-4, "clip": 1, "dropout": 0},
    **{"loss": "margin", "negatives": 8},  # the paper's loss lowers recall
}


class InSQuaDTrainer:
    """Train InSQuaD's encoder for one of its functions, on (query, positives, negatives, paraphrases) records."""

    Settings: ClassVar[type[TrainingSettings]] = InSQuaDSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"small": _SMALL, "paper": _PAPER}
    reads: ClassVar[Literal["tasks", "records"]] = "records"
    model: ClassVar[str | None] = "google/flan-t5-base"

    def __init__(self, settings: InSQuaDSettings, corpus: Corpus) -> None:
        self._settings, self._corpus = settings, corpus
        self._train = [with_nearest(record, settings.nearest) for record in corpus.train]
        self.uses_teacher = settings.questions or bool(self._to_reword({}))
        batches = math.ceil(settings.epochs * max(1, len(corpus.train) / settings.batch_size))
        self.design = Design(f"insquad-{settings.function}", [TOWER], normalise=True, batches=[batches])
        for record in (*corpus.train, *corpus.dev) if settings.loss == "official" and settings.lambda_ else ():
            if len(record.paraphrases) not in (0, len(record.positives)):
                raise KshotError(
                    f"The official loss pairs each positive with its paraphrase, and the record {record.query[:40]!r} "
                    "has unequal numbers of them. Give one each, in order, or use --loss paper."
                )

    def rehearse(self, teacher: Teacher) -> int:
        teacher.questions(self._to_ask())
        if self._settings.questions:  # the paraphrases are of the questions, which are not written yet
            return len(self._to_reword({text: text for text in self._to_ask()}))
        teacher.paraphrase(self._to_reword({}))
        return 0

    def first(self, teacher: Teacher) -> Arrays:
        questions = written("question", self._to_ask(), teacher.questions) if self._settings.questions else {}
        if questions and not any(questions.values()):
            raise KshotError("The model wrote no usable question. Give an instruction-tuned --model.")
        paraphrases = written("paraphrase", self._to_reword(questions), teacher.paraphrase)
        material = {"questions": packed(questions), "paraphrases": packed(paraphrases)}
        if paraphrases and not any(any(record.paraphrases) for record in self._training_records(material)):
            raise KshotError(
                "The model wrote no usable paraphrase. Give an instruction-tuned --model, or use --lambda 0."
            )
        return material

    def following(self, material: Arrays, teacher: Teacher, encode: Encode) -> Arrays:
        return material

    def batches(self, material: Arrays, round_: int) -> Iterator[Batch]:
        settings, random = self._settings, seeded("batches", self._settings.seed, round_)
        records = self._training_records(material)

        def drawn(record: Documents) -> Documents:
            count = min(len(record.negatives), settings.negatives or len(record.negatives))
            return record._replace(negatives=tuple(random.sample(record.negatives, count)))

        for rows in shuffled_batches(range(len(records)), settings.batch_size, random):
            chosen = [drawn(records[at]) for at in rows]
            yield Batch({TOWER: _passages(chosen)}, partial(self._loss, chosen))

    def measure(self, material: Arrays, encode: Encode) -> dict[str, dict[str, float]]:
        """The loss with all negatives, and the mean recall."""
        import torch

        if not (records := self._reworded(self._corpus.dev, material)):
            return {}
        vectors = torch.from_numpy(encode(TOWER, _passages(records)))
        recalls = [recall(q[0].numpy(), P.numpy(), N.numpy()) for q, P, N, *_ in _sets(records, vectors)]
        figures = {"loss": self._loss(records, {TOWER: vectors}).item(), f"recall@{_RETRIEVED}": fmean(recalls)}
        return {"records": figures}

    def _to_ask(self) -> list[str]:
        """Development records keep their documents, so that recall means the same with and without questions."""
        records = self._train if self._settings.questions else ()
        return [text for record in records for text in (*record.positives, *record.negatives)]

    def _to_reword(self, questions: Written) -> list[str]:
        records = [*(as_questions(record, questions) for record in self._train), *self._corpus.dev]
        lacking = [record for record in records if not any(record.paraphrases)]
        return [text for record in lacking for text in record.positives] if self._settings.lambda_ else []

    def _training_records(self, material: Arrays) -> list[Documents]:
        questions = unpacked(material["questions"]) if self._settings.questions else {}
        return self._reworded([as_questions(record, questions) for record in self._train], material)

    def _reworded(self, records: Sequence[Documents], material: Arrays) -> list[Documents]:
        if not self._settings.lambda_:
            return [record._replace(paraphrases=()) for record in records]
        paraphrases = unpacked(material["paraphrases"])
        return [with_paraphrases(record, paraphrases) for record in records]

    def _loss(self, records: Sequence[Documents], vectors: Mapping[str, Tensor]) -> Tensor:
        from kshot.retrievers.insquad.loss import LOSSES

        loss = LOSSES[self._settings.loss]
        # The sets are tiny, and not every accelerator has float64.
        value = loss(self._settings.function, _sets(records, vectors[TOWER].cpu()), self._settings.lambda_)
        return value.float().to(vectors[TOWER].device)


def recall(query: Vectors, positives: Vectors, negatives: Vectors) -> float:
    """The share of the positives that are among the query's 5 nearest documents."""
    nearest = top(np.concatenate([negatives, positives]) @ query, _RETRIEVED)  # negatives first, so that they win ties
    return float((nearest >= len(negatives)).sum() / len(positives))


def _parts(record: Documents) -> list[Sequence[str]]:
    return [[record.query], record.positives, record.negatives, [each for each in record.paraphrases if each]]


def _passages(records: Sequence[Documents]) -> list[Passage]:
    return [Passage(text) for record in records for part in _parts(record) for text in part]


def _sets(records: Sequence[Documents], vectors: Tensor) -> list[Sets]:
    from kshot.retrievers.insquad.loss import Sets

    parts = iter(vectors.split([len(part) for record in records for part in _parts(record)]))
    return [
        Sets(
            next(parts),
            next(parts),
            next(parts),
            next(parts),
            [at for at, each in enumerate(record.paraphrases) if each],
        )
        for record in records
    ]
