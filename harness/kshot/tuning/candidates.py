"""The candidates: each retriever at each k, zero-shot, a fixed set, and the best way to answer with no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import log2
from statistics import fmean

from kshot.data.metric import JUDGE, Outcome
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.evaluation.trials import Grid, Trial, plan, rebuilt, requests
from kshot.lists import grouped
from kshot.models.base import Answered, Generation, Model, Request
from kshot.pipeline import Pipeline
from kshot.predictor import CONTROLS
from kshot.results import cautions
from kshot.selection.method import Method
from kshot.selection.scorer import Withheld
from kshot.stats.scores import score
from kshot.tasks.metrics import is_built_in, load_metrics

KS = (1, 2, 4, 8)
ZERO_SHOT, FIXED = "zero-shot", "fixed"
_RETRIEVERS = ("fitted", "bm25", "hybrid", "sbert")
_FOR_LABELS = "fitted:show=plausible"
_LIKELIEST_K = 5
_ROWS_FOR_A_SLOW_METRIC = 100


@dataclass(eq=False)
class Candidate:
    """A pipeline in the race, with what it has answered so far. `trial` has its prompts for the race's rows."""

    pipeline: Pipeline
    trial: Trial
    outcomes: list[Outcome] = field(default_factory=list)
    failures: int = 0  # replies that gave no answer
    tokens_read: int = 0  # by a server's own count, where `cost` may be an estimate

    @property
    def cost(self) -> float:
        """The mean size of a prompt. The room for an answer is left out, since it is the same for all."""
        if not self.pipeline.needs_model:
            return 0
        request = self.trial.built[0].requests[0]
        room = request.max_new_tokens if isinstance(request, Generation) else 0
        return max(1, fmean(built.tokens for built in self.trial.built) - room)


def default_retrievers(task: Task) -> list[str]:
    return [*_RETRIEVERS, *([_FOR_LABELS] if task.definition.kind == "classification" else [])]


def with_the_model(grid: Grid, ks: Sequence[int], model: Model) -> list[Candidate]:
    """Zero-shot, then the others with the likeliest values of k first. Of those with the same prompts, one is kept."""
    trials: list[Trial] = []
    for method in grid.methods:
        if method.name != ZERO_SHOT:
            log.info("Selecting with %s.", method.name)
        own = _at_each_k(replace(grid, methods=[method]), [0] if method.name == ZERO_SHOT else sorted(ks), model)
        controls = (trials or own)[0].controls  # all share one, so that a classifier is fitted once
        trials += [replace(trial, controls=controls) for trial in own]
        for caution in cautions.about_method(own[0].task.name, own[0].method):
            log.warning("%s", caution)

    def how_unlikely(trial: Trial) -> float:
        return abs(log2(trial.protocol.k / _LIKELIEST_K)) if trial.protocol.k else -1

    by_prompts = grouped(sorted(trials, key=lambda trial: trial.protocol.k), lambda trial: tuple(requests([trial])))
    distinct = sorted((alike[0] for alike in by_prompts.values()), key=how_unlikely)
    return [Candidate(trial.pipeline, trial) for trial in distinct]


def without_the_model(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The control that scores best, or the simplest of equals. Multiple choice has none.

    It comes once for each candidate whose demonstrations give the same guesses, since any of them could ship it.
    """
    options = []
    for trial in (candidate.trial for candidate in candidates if candidate.pipeline.prompt.k):
        guesses = trial.guesses()
        for control in CONTROLS:
            if any(control in row for row in guesses):
                pipeline = trial.pipeline.predicting_by(control, trial.method.encoder_for(control), threshold=0)
                answers = [row[control].label if control in row else "" for row in guesses]
                options.append(Candidate(pipeline, trial, trial.outcomes(answers)))
    options.sort(key=lambda option: list(CONTROLS).index(option.pipeline.control))
    alike = grouped(options, lambda option: (option.pipeline.control, *option.outcomes)).values()

    task = candidates[0].trial.task
    metric = task.metrics[0]
    if metric.name.startswith(JUDGE):  # which would be paid for every option, before the race has begun
        (metric,) = load_metrics("rouge-l" if task.definition.kind == "generation" else "accuracy", None)
    rows = None if is_built_in(metric.name) else _ROWS_FOR_A_SLOW_METRIC
    return max(alike, key=lambda group: round(score(metric, group[0].outcomes[:rows]), 10), default=[])


def _at_each_k(grid: Grid, ks: Sequence[int], model: Model) -> list[Trial]:
    (method,) = grid.methods

    def planned(k: int) -> Trial:
        (trial,) = plan(replace(grid, settings=replace(grid.settings, k=k)), _Absent(model, method.name))
        if trial.selection.tokens:  # the cache had its answers
            raise _cannot_ship(method.name)
        return trial

    if not (isinstance(method, Method) and method.trait("nested")):
        return [planned(k) for k in ks]
    largest = planned(ks[-1])
    smaller = [
        rebuilt(replace(largest, ranked=[demos[:k] for demos in largest.ranked]), model, replace(grid.settings, k=k))
        for k in ks[:-1]
    ]
    return [*smaller, largest]


class _Absent(Withheld):
    """The model, as a retriever in a selector meets it."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        raise _cannot_ship(self._asker)


def _cannot_ship(retriever: str) -> KshotError:
    return KshotError(
        f"{retriever} asks the model in order to choose, so no selector can ship it. Leave it out, and compare it "
        "with `kshot analyze quantity`."
    )
