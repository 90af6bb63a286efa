"""The built-in metrics. Each imports its library only when it is asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path

from kshot.data.metric import EVALUATE, IN_A_FILE, JUDGE, Metric, MetricSpec, name_of
from kshot.errors import KshotError, first_line, unknown
from kshot.lists import listed
from kshot.tasks.metrics import execution, external, function
from kshot.tasks.metrics.bleu import Bleu
from kshot.tasks.metrics.f1 import MacroF1
from kshot.tasks.metrics.mean import Mean, exact, normalized, same_slots
from kshot.tasks.metrics.rouge import Rouge
from kshot.tasks.metrics.sari import sari
from kshot.tasks.metrics.structured import (
    JSON_FIELDS,
    JSON_VALUE,
    LABELS,
    NUMBER,
    Agreement,
    call_fields,
    call_name,
    call_score,
    f1,
    same,
    valid_json,
    whole_call,
)

_BUILT_IN: dict[str, Callable[[str], Metric]] = {
    "accuracy": partial(Mean, row=exact, binary=True),
    "macro-f1": MacroF1,
    "exact-match": partial(Mean, row=exact, binary=True),
    "exact-match-normalized": partial(Mean, row=normalized, binary=True),
    "joint-goal-accuracy": partial(Mean, row=same_slots, binary=True),
    "number": lambda name: Mean(name, Agreement(name, NUMBER, same), binary=True),
    "json-match": lambda name: Mean(name, Agreement(name, JSON_VALUE, same), binary=True),
    "json-f1": lambda name: Mean(name, Agreement(name, JSON_FIELDS, f1)),
    "json-valid": partial(Mean, row=valid_json, binary=True),
    "set-match": lambda name: Mean(name, Agreement(name, LABELS, same), binary=True),
    "set-f1": lambda name: Mean(name, Agreement(name, LABELS, f1)),
    "call-match": partial(Mean, row=partial(call_score, parts=whole_call, compare=same), binary=True),
    "call-name": partial(Mean, row=partial(call_score, parts=call_name, compare=same), binary=True),
    "call-f1": partial(Mean, row=partial(call_score, parts=call_fields, compare=f1)),
    "sari": partial(Mean, row=sari),
    **{f"bleu-{order}": partial(Bleu, order=order) for order in (1, 2, 3, 4)},
    **{f"rouge-{kind}": lambda name: Mean(name, Rouge(name)) for kind in "12l"},
}
NAMES = (*_BUILT_IN, execution.NAME)


def is_built_in(name: str) -> bool:
    """Whether kshot's own code computes the metric, which a stored file may therefore ask for."""
    return name in NAMES


def load_metrics(specs: MetricSpec | Sequence[MetricSpec], folder: Path | None, start: Path = Path()) -> list[Metric]:
    """The metrics, less any whose data is not in `folder`. Whatever can fail does so here, before inference.

    A metric's code is looked for in `folder`, and then from `start`.
    """
    given, metrics = listed(specs), list[Metric]()
    for spec in (spec for at, spec in enumerate(given) if spec not in given[:at]):
        if metric := _load(spec, folder, start, [each.name for each in metrics]):
            metrics.append(metric)
    if not metrics:
        raise KshotError("The task has no metric that can be computed. Add one, such as exact-match, to its `metrics`.")
    return metrics


def _load(spec: MetricSpec, folder: Path | None, start: Path, taken: Sequence[str]) -> Metric | None:
    if not isinstance(spec, str):
        return function.metric(_unused(function.name_of(spec), [*NAMES, JUDGE, *taken]), spec)
    if name_of(spec) == JUDGE:
        from kshot.tasks.metrics import judge

        return judge.load(_unused(JUDGE, taken), spec.partition(":")[2], folder)
    if spec.startswith(EVALUATE):
        return external.load(spec, [*filter(None, [folder]), start])
    if IN_A_FILE.fullmatch(spec) or spec.endswith(".py"):
        return function.load(spec, [*filter(None, [folder]), start])
    if spec == execution.NAME:
        return execution.load(folder)
    if spec not in _BUILT_IN:
        remedy = "Give your own as ./file.py:function, and one of the evaluate library as evaluate:NAME."
        raise unknown("metric", spec, [*NAMES, JUDGE], remedy)
    try:
        return _BUILT_IN[spec](spec)
    except ImportError as error:
        raise KshotError(f"Cannot load metric {spec}: {first_line(error)}. Install kshot again.") from error


def _unused(name: str, taken: Sequence[str]) -> str:
    """A second judge needs a number, and so does a function whose name would pass for a built-in metric's."""
    return next(each for each in chain([name], (f"{name}#{number}" for number in count(2))) if each not in taken)
