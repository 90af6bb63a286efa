"""A way of answering: what `tune` races, what a run measures, and what a selector serves.

    input -> predictor -> sure enough? - yes -> its guess
                              |
                              no -> retriever -> prompt -> model -> reader -> answer

"No model" and "always the model" are the two ends of the threshold.
"""

from collections.abc import Mapping
from typing import Any, Self

from kshot.io.versioned import Stored
from kshot.models.base import Dialect
from kshot.plugin.protocols import Ridge
from kshot.predictor import CLASSIFIER, Guess
from kshot.settings import PromptSettings


class ModelCall(Stored):
    """How the language model is asked."""

    name: str
    request: dict[str, Any] = {}  # the changes of `--request`
    dialect: Dialect = Dialect()
    reasoned: bool = False  # whether its replies need room to reason
    # Of a model that ran on this machine:
    path: str | None = None  # a folder's absolute path
    revision: str | None = None  # the hub's commit
    dtype: str = "auto"


class Pipeline(Stored):
    control: str = CLASSIFIER  # what the predictor answers by
    encoder: str | None = None  # of the predictor's classifier
    ridge: Ridge = "chosen"  # how the regressions of the predictor and the retriever get their settings
    threshold: float | None = None  # the least confidence at which the predictor answers; None always asks the model
    retriever: str  # as `-r` takes it
    options: dict[str, Any] | None  # with the defaults of the day; None for a class or an instance
    seed: int
    prompt: PromptSettings
    model: ModelCall | None = None  # None after `Selector.fit`, where the application has its own

    @property
    def needs_model(self) -> bool:
        return self.threshold != 0

    def has_model(self, options: Mapping[str, Any]) -> bool:
        """Whether it needs a language model, and knows one or is given one among a caller's options."""
        return self.needs_model and bool(self.model or options.get("model") or options.get("base_url"))

    def asks(self, guess: Guess) -> bool:
        """Whether an input for which the predictor has this guess goes to the model."""
        return self.threshold is None or guess.confidence < self.threshold

    def answer(self, guess: Guess, reply: str) -> str:
        """`reply` is the model's answer, or empty. Where it gave none, a cascade keeps the predictor's."""
        return reply if self.threshold is None or (reply and self.asks(guess)) else guess.label

    def predicting_by(self, control: str, encoder: str | None, threshold: float | None = None) -> Self:
        return self.model_copy(update={"control": control, "encoder": encoder, "threshold": threshold})
