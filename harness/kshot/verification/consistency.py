"""The first level: all that follows from a record's rows and the task's data, without any model or plugin."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from statistics import fmean

from kshot.data.metric import Outcome
from kshot.data.task import Row, Task
from kshot.evaluation.controls import controls_of
from kshot.models.base import Score
from kshot.plugin import Demo
from kshot.predictor import CLASSIFIER, COPY, MAJORITY, WITH_ENCODER, commonest
from kshot.prompting.prediction import by_scores
from kshot.prompting.reader import FAULTS, choice_of
from kshot.results.facts import changed_since, one_label
from kshot.results.records import ProtocolFacts, Record, Result, Sample, Textless, prompt_hash
from kshot.results.row_scores import control_outcomes, stored_controls, stored_scores
from kshot.stats.scores import score

_ROUNDING = 1e-8


def without_data(record: Textless, gaps: bool = False) -> Iterator[str]:
    """Its rows must be the task's first, unless it may have `gaps`."""
    result, samples = record.result, record.samples
    ids, first = [each.id for each in samples], [f"query-{number}" for number in range(1, result.task.rows + 1)]
    in_order = sorted(set(ids), key=lambda each: (len(each), each)) if gaps else first
    if not ids or ids != in_order or len(ids) != result.task.rows:
        yield f"its {len(samples):,} rows are not the task's {result.task.rows:,}, each once and in order"
        return
    if not result.metrics:
        yield "it has no score"
    chosen = result.method.annotation.chosen if result.method.annotation else None
    if result.protocol.budget != (None if chosen is None else len(set(chosen))):
        yield f"{len(set(chosen or ()))} rows were chosen for labelling, and its budget is {result.protocol.budget}"
    if not same(result.counts.mean_demos, fmean(len(each.demos) for each in samples)):
        yield "counts.mean_demos is not what its rows have"
    for fault in FAULTS:
        if getattr(result.counts, fault) != sum(each.fault == fault for each in samples):
            yield f"counts.{fault} is not what its rows have"
    if result.cost.tokens != sum(each.tokens for each in samples):
        yield "cost.tokens is not what its rows have"
    yield from by_row({each.id: _over_a_limit(result, each, chosen) for each in samples})


def with_data(record: Textless, task: Task) -> Iterator[str]:
    """For a record that is sound `without_data`."""
    result = record.result
    if changed := changed_since(result.task, task):
        yield f"task.{changed[0]} is not that of the data"
        return
    pool, pairs = {demo.id: demo for demo in task.pool}, list(zip(task.rows, record.samples, strict=True))
    if result.method.annotation and not set(result.method.annotation.chosen) <= set(pool):
        yield "a row that was chosen for labelling is not in the pool"
        return
    if faults := list(by_row({sample.id: _wrong_row(result, task, pool, row, sample) for row, sample in pairs})):
        yield from faults
        return
    alike = one_label(task, (demos_of(row, sample, pool) for row, sample in pairs))
    if not result.partial and result.counts.one_label != alike:
        yield "counts.one_label is not what its rows have"
    metrics = {metric.name: metric for metric in task.metrics}
    for name, claimed in result.metrics.items():
        if name in metrics:
            real = score(metrics[name], outcomes(task, record.samples))
        elif stored := stored_scores(record, name):
            real = fmean(stored)
        else:
            yield f"{name} is not among the metrics that can be computed for this task and data"
            continue
        if not same(claimed, real):
            yield f"its {name} is {claimed:.6g}, but its rows give {real:.6g}"
    yield from _wrong_controls(record, task)
    if isinstance(record, Record):
        yield from _wrong_texts(record, task)


def outcomes(task: Task, samples: Sequence[Sample]) -> list[Outcome]:
    """Against the task's own gold answers, and not the record's copy of them."""
    return [
        Outcome(sample.prediction(row.query.choices), row.references, row.query.text)
        for row, sample in zip(task.rows, samples, strict=True)
    ]


def demos_of(row: Row, sample: Sample, pool: Mapping[str, Demo]) -> list[Demo]:
    """In prompt order. The ceiling that leaks shows the row itself."""
    return [row.answered() if each == sample.id else pool[each] for each in sample.demos]


def same(claimed: float | None, real: float | None) -> bool:
    return claimed is real if claimed is None or real is None else math.isclose(claimed, real, abs_tol=_ROUNDING)


def by_row(faults: Mapping[str, str | None]) -> Iterator[str]:
    """Each kind of fault once, with its first row."""
    for fault, count in Counter(each for each in faults.values() if each).items():
        first = next(row for row, each in faults.items() if each == fault)
        yield f"{fault} in {first}" + (f" and {count - 1:,} more" if count > 1 else "")


def _over_a_limit(result: Result, sample: Sample, chosen: Sequence[str] | None) -> str | None:
    demos = set(sample.demos) - ({sample.id} if result.method.ceiling else set())
    if len(sample.demos) > result.protocol.k:
        return f"there are more than k = {result.protocol.k} demonstrations"
    if len(set(sample.demos)) < len(sample.demos):
        return "a demonstration is repeated"
    if sample.id in demos:
        return "the row is its own demonstration"
    if chosen is not None and not demos.issubset(chosen):
        return "a demonstration is not among the rows labelled under the budget"
    return "the prompt is over the token budget" if sample.tokens > result.protocol.max_tokens else None


def _wrong_row(result: Result, task: Task, pool: Mapping[str, Demo], row: Row, sample: Sample) -> str | None:
    if any(each not in pool and each != sample.id for each in sample.demos):
        return "a demonstration is not in the pool"
    twins = {task.pool[at].id for at in task.twins.get(sample.id, ())}
    if not result.protocol.allow_overlap and twins.intersection(sample.demos):
        return "a demonstration has the row's own input"
    if sample.unit != task.units[sample.id] and (sample.unit is not None or not result.partial):
        return "the unit is not the one that the data gives"
    if sample.vote not in _possible_votes(result, row, demos_of(row, sample, pool)):
        return "the vote does not follow from the demonstrations"
    if sample.choice not in _possible_choices(result.protocol, row.query.choices, sample):
        return "the prediction does not follow from the model's answer"
    return None


def _wrong_controls(record: Textless, task: Task) -> Iterator[str]:
    result, samples = record.result, record.samples
    if not result.partial or any(each.controls for each in samples):
        possible = _possible_controls(result, task)
        wrong = {each.id: not _fits(each.controls, possible | _possible_copies(result, each)) for each in samples}
        if any(wrong.values()):
            yield from by_row({id_: "a control does not follow from the pool" for id_ in wrong if wrong[id_]})
            return
    if task.metrics[0].name != next(iter(result.metrics)):
        return  # it is code or a judge, and only the model's scores are kept
    claimed = stored_controls(result)
    pool, rows = {demo.id: demo for demo in task.pool}, zip(task.rows, samples, strict=True)
    among = [row.query.choices or [demo.target for demo in demos_of(row, sample, pool)] for row, sample in rows]
    guessed = control_outcomes(samples, outcomes(task, samples), among)
    real = {name: score(task.metrics[0], guesses) for name, guesses in guessed.items()}
    for name in real | claimed:
        if not same(claimed.get(name), real.get(name)):
            yield f"its {name} is not what its rows give"


def _possible_controls(result: Result, task: Task) -> dict[str, Container[int]]:
    """Only a reproduction fits the classifiers again."""
    if result.task.kind != "classification":
        return {}
    chosen = result.method.annotation and set(result.method.annotation.chosen)
    pool, labels = [demo for demo in task.pool if not chosen or demo.id in chosen], task.rows[0].query.choices
    classifiers = {CLASSIFIER, WITH_ENCODER}.intersection(controls_of(result.task.kind, result.method))
    return {MAJORITY: {labels.index(commonest(pool).label)}} | dict.fromkeys(classifiers, range(len(labels)))


def _possible_copies(result: Result, sample: Sample) -> dict[str, Container[int]]:
    if result.task.kind != "generation" or not sample.demos:
        return {}
    positions = range(len(sample.demos))
    return {COPY: {"best-first": positions[:1], "best-last": positions[-1:]}.get(result.protocol.order, positions)}


def _fits(stored: Mapping[str, int], possible: Mapping[str, Container[int]]) -> bool:
    return stored.keys() == possible.keys() and all(at in possible[name] for name, at in stored.items())


def _possible_votes(result: Result, row: Row, demos: list[Demo]) -> set[int | None]:
    if result.task.kind != "classification" or not demos:
        return {None}
    if result.protocol.order == "random":  # any of them may have been the best, which decides a tie
        rankings = [demos[start:] + demos[:start] for start in range(len(demos))]
    else:
        rankings = [demos[::-1] if result.protocol.order == "best-last" else demos]
    return {row.query.choices.index(commonest(ranked).label) for ranked in rankings}


def _possible_choices(protocol: ProtocolFacts, choices: Sequence[str], sample: Sample) -> set[int | None]:
    if sample.fault == "refused":
        return set() if sample.output else {None}
    if (scoring := protocol.scoring) == "generation":
        return set() if sample.output is None else {choice_of(sample.output, choices, protocol.reading)}
    if not choices or not len(sample.logprobs) == len(sample.choice_tokens) == len(choices):
        return set()
    scores = [Score(*each) for each in zip(sample.logprobs, sample.choice_tokens, strict=True)]
    if not all(logprob <= _ROUNDING and tokens > 0 for logprob, tokens in scores):
        return set()
    if scoring == "calibrated":  # the content-free scores are not kept, so only a replay can tell
        return set(range(len(choices)))
    return {by_scores(scoring, choices, [[one] for one in scores] if scoring == "channel" else [scores]).choice}


def _wrong_texts(record: Record, task: Task) -> Iterator[str]:
    yield from by_row(
        {
            sample.id: "texts.jsonl.gz differs from the data or the prompt's hash"
            for row, sample, text in zip(task.rows, record.samples, record.texts, strict=True)
            if (text.input, tuple(text.references), tuple(text.labels), prompt_hash(text.prompts))
            != (row.query.text, row.references, row.query.choices, sample.prompt_hash)
        }
    )
