"""From the model's answers about a query to a prediction."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy.special import log_softmax, logsumexp

from kshot.models.base import Answer, Score
from kshot.plugin import Query
from kshot.prompting.reader import Reader, ReplyFault


class Prediction(NamedTuple):
    """`choice` is a position in the query's choices. It is None where there are none, or `output` names none."""

    choice: int | None
    output: str | None = None
    scores: Sequence[Score] = ()
    tied: bool = False
    values: Sequence[float] = ()  # what the scoring rule compares, per choice
    fault: ReplyFault | None = None

    def answer(self, choices: Sequence[str]) -> str:
        """Empty where the model was to write a label and named none."""
        if choices:
            return "" if self.choice is None else choices[self.choice]
        return self.output or ""


def predict(scoring: str, query: Query, answers: Sequence[Answer], reader: Reader) -> Prediction:
    """`answers` are to the requests that the prompt builder made for this scoring rule, in their order."""
    if scoring == "generation":
        reading = reader.read(cast("str", answers[0]), query.choices, query.text)
        return Prediction(reading.choice, reading.answer, fault=reading.fault)
    return by_scores(scoring, query.choices, answers) if all(answers) else Prediction(None, fault="refused")


def by_scores(scoring: str, choices: Sequence[str], answers: Sequence[Answer]) -> Prediction:
    scored = cast("Sequence[list[Score]]", answers)
    scores = [each[0] for each in scored] if scoring == "channel" else scored[0]
    values = np.array([score.logprob / (score.tokens if scoring == "mean" else 1) for score in scores])
    if scoring == "calibrated":  # Zhao et al. (2021): divide by the mean probability given content-free inputs
        priors = log_softmax([[score.logprob for score in each] for each in scored[1:]], axis=1)
        values -= logsumexp(priors, axis=0)
    best = np.flatnonzero(values == values.max()).tolist()
    # A tie goes by the choices' text, so that their order changes nothing.
    tied = len({choices[at] for at in best}) > 1
    return Prediction(min(best, key=choices.__getitem__), None, scores, tied, values.tolist())
