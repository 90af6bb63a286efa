"""Counts what planned trials would compute and cost, without the model's weights or a call to its server."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from statistics import fmean

from kshot.evaluation import evaluator
from kshot.evaluation.evaluator import Trial
from kshot.lists import grouped
from kshot.models.base import Answer, Generation, Model, Request, Scoring
from kshot.models.meter import Charge, Prices, Usage
from kshot.reporting.forecast import Forecast, MethodForecast, TaskForecast


def forecast(trials: Sequence[Trial], model: Model) -> Forecast:
    cached, missing = evaluator.asker(trials, model).look_up(evaluator.requests(trials))
    prices, encoding = model.prices, model.meter.computed  # nothing else is counted in a dry run
    grading = reduce(Charge.plus, (charge for trial in trials for charge in evaluator.grading(trial)), Charge())
    model.meter.computed = Charge()  # a further model's forecast must not have it again
    return Forecast(
        tasks=[_task(trial, model) for trial in {trial.task.name: trial for trial in trials}.values()],
        to_compute=len(missing),
        cached=len(cached) + evaluator.spent_on_choosing(trials).cached,
        tokens=model.tokens_to_compute(missing),
        max_new_tokens=sum(model.usage(request).output for request in missing if isinstance(request, Generation)),
        estimated=model.is_served,
        cost=prices.of(Usage.total(map(model.usage, missing))) + encoding.cost + grading.cost if prices else None,
        encoder_requests=encoding.requests,
        judge_requests=grading.requests,
        methods=list(_methods(trials, cached, model, prices)) if prices else [],
    )


def _task(trial: Trial, model: Model) -> TaskForecast:
    request = trial.built[0].requests[0]
    example = model.tokenizer.render(request.prompt), list(request.choices if isinstance(request, Scoring) else ())
    sizes = trial.task_facts.rows, trial.task_facts.pool_size
    return TaskForecast(trial.task.name, *sizes, trial.method.retriever, *example, trial.protocol.budget)


def _methods(
    trials: Sequence[Trial], cached: Mapping[Request, Answer], model: Model, prices: Prices
) -> Iterator[MethodForecast]:
    for names, own in grouped(trials, lambda each: (each.task.name, each.method.retriever, each.protocol.k)).items():
        per_query = fmean(prices.of(evaluator.usage(trial, cached, model)) / len(trial.built) for trial in own)
        yield MethodForecast(model.identity.name, *names, 1000 * per_query)
