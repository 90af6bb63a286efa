"""A saved selector's answers to a labelled file, as a run that can be inspected and compared."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from statistics import fmean
from typing import Any

from kshot.data.answers import LABEL_METRICS
from kshot.data.task import Row, Task
from kshot.errors import log
from kshot.evaluation.cross_fitting import folds
from kshot.evaluation.evaluator import text_of
from kshot.evaluation.runner import checked_folder
from kshot.io.hashing import seeded
from kshot.lists import listed
from kshot.models.meter import Meter, Usage, metering, prices_of
from kshot.plugin import Demo, Query
from kshot.reporting.report import Report
from kshot.results import facts, row_scores, storage
from kshot.results.comparison import Performance, outcomes
from kshot.results.records import (
    NO_MODEL,
    Cost,
    Counts,
    MethodFacts,
    ProtocolFacts,
    Record,
    Result,
    Sample,
    SelectorFacts,
    Text,
    prompt_hash,
)
from kshot.selector.answering import Trace
from kshot.selector.folder import data_of
from kshot.selector.selector import Selector
from kshot.selector.tables import Columns, Sheet
from kshot.settings import ModelSettings, whole_number
from kshot.stats.scores import score
from kshot.tasks.metrics import is_built_in, load_metrics

_OF_THE_METER = [field.name for field in fields(ModelSettings) if field.name.endswith("_price")]
_OF_THE_METER += ["max_requests", "max_spend"]


def evaluate_selector(
    selector: str | Path,
    eval: str | Path,
    *,
    input: Columns = (),
    target: str | None = None,
    out: str | Path | None = None,
    metrics: str | Sequence[str] = (),
    limit: int | None = None,
    allow_overlap: bool = False,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    trust_remote_code: bool = False,
    **options: Any,
) -> Report:
    """Score a saved selector's whole pipeline on a labelled file, as `kshot run --selector` does.

    >>> kshot.evaluate_selector("tuned/selector", "test.csv", out="runs/today")

    Unless `allow_overlap`, a row whose input is in the selector's pool is answered without that pool row. `options` are
    those of `Selector.answer`. Records are written only if `out` names a folder.
    """
    folder = checked_folder(out)
    loaded = Selector.load(selector, trust_remote_code=trust_remote_code)
    demos = Sheet(loaded, eval, input, target, labelled=True, columns=columns, encoding=encoding).demos()
    if limit is not None and whole_number("limit", limit, 1) < len(demos):
        demos = sorted(demos, key=lambda demo: seeded("limit", demo.text).random())[:limit]
    task = _task(loaded, demos, listed(metrics))
    traces = _traces(
        loaded, task, {} if allow_overlap else task.twins, options | {"trust_remote_code": trust_remote_code}
    )
    record = _record(loaded, data_of(Path(selector).expanduser()).name, task, traces, options, allow_overlap)
    asked = sum(trace.answer.asked for trace in traces)
    log.info(f"The model was asked for {asked:,} of {len(traces):,} rows.")
    report = Report([Performance.of(record, task.metrics)], {"asked": asked})
    if folder:
        storage.write_run(folder, [record], report.to_dict())
        log.info("Compare it with another run by: kshot compare OLD %s", folder)
    return report


def _task(selector: Selector, demos: Sequence[Demo], metrics: Sequence[str]) -> Task:
    """With any labels that only these rows have, and those of its metrics that need nothing but the answers."""
    recipe = selector.recipe.with_labels_of(demos)
    definition, labels = recipe.task, recipe.choices
    if recipe.labelled:
        labels = tuple(sorted({demo.target for demo in (*selector.pool, *demos)}))
        definition = definition.model_copy(update={"kind": "classification", "labels": list(labels)})
    own = [
        name for name in definition.metrics if is_built_in(name) and ":" not in name and name != "execution-accuracy"
    ]
    usual = LABEL_METRICS if labels and not recipe.columns else own or ["exact-match"]
    rows = [
        Row(Query(f"query-{number}", demo.text, labels or demo.choices), (demo.target,), demo.id)
        for number, demo in enumerate(demos, 1)
    ]
    return Task(
        definition, next(iter(definition.templates)), "files", selector.pool, rows, load_metrics(metrics or usual, None)
    )


def _traces(
    selector: Selector, task: Task, own_rows: Mapping[str, frozenset[int]], options: Mapping[str, Any]
) -> list[Trace]:
    queries = [row.query for row in task.rows]
    strangers = [query for query in queries if query.id not in own_rows]
    if own_rows:
        log.warning(
            f"{len(own_rows):,} of {len(queries):,} rows are in the selector's pool, which would give their answers "
            "away. Each is answered without its own row. --allow-overlap leaves those in."
        )
    traces: dict[str, Trace] = {}
    with metering(Meter(_paying(options))):  # so that the caps hold for all folds together
        for rest, asked in ((task.pool, strangers), *folds(task.pool, queries, own_rows)):
            part = copy.copy(selector)
            part.remove(sorted({demo.id for demo in task.pool} - {demo.id for demo in rest}))
            traces |= zip((query.id for query in asked), part.trace(asked, cache=True, **options), strict=True)
    return [traces[query.id] for query in queries]


def _record(
    selector: Selector,
    version: str,
    task: Task,
    traces: Sequence[Trace],
    options: Mapping[str, Any],
    allow_overlap: bool,
) -> Record:
    pipeline, counting = selector.recipe.pipeline, selector.recipe.counting
    texts = [_text(row, trace) for row, trace in zip(task.rows, traces, strict=True)]
    samples = [_sample(text, trace, task.units[text.id]) for text, trace in zip(texts, traces, strict=True)]
    answered, asked = outcomes(samples, texts), fmean(sample.asked for sample in samples)
    named = options.get("model") or (pipeline.model.name if pipeline.model and pipeline.needs_model else NO_MODEL)
    builder = next((trace.prompt.builder for trace in traces if trace.prompt), None)
    tokenizer = builder.tokenizer if builder else counting
    protocol = ProtocolFacts(
        **{name: getattr(pipeline.prompt, name) for name in ("k", "order", "system", "shortlist")},
        model=named,
        revision=options.get("revision") or "",
        dtype="server" if options.get("base_url") else "auto",
        chat_template="stored" if tokenizer.chat else None,
        scoring=builder.scoring if builder else "generation",
        decoding=None,
        max_tokens=pipeline.prompt.max_tokens or tokenizer.context,
        allow_overlap=allow_overlap,
        list_labels=builder.lists_labels if builder else bool(pipeline.prompt.list_labels),
    )
    unanswered = sum(trace.answer.label is None for trace in traces)
    counts = {"demos_dropped": 0, "inputs_cut": 0, "tied": 0, "no_label_named": unanswered, "unreadable": unanswered}
    usage, prices = Usage.total(trace.usage for trace in traces), prices_of(_paying(options))
    result = Result(
        task=facts.task_facts(task),
        protocol=protocol,
        method=MethodFacts(
            retriever=pipeline.retriever, options=pipeline.options or {}, encoders={}, ridge=pipeline.ridge
        ),
        seed=pipeline.seed,
        metrics={metric.name: score(metric, answered) for metric in task.metrics},
        metric_facts=row_scores.metric_facts(task.metrics),
        vote=None,
        counts=Counts(
            mean_demos=fmean(len(sample.demos) for sample in samples), also_in_pool=len(task.twins), **counts
        ),
        cost=Cost(selection_seconds=0, tokens=sum(sample.tokens for sample in samples), usage=usage, prices=prices),
        environment={},
        selector=SelectorFacts(
            version=version, control=pipeline.control, threshold=pipeline.threshold, share_asked=asked
        ),
    )
    return Record(result, row_scores.with_scores(samples, task.metrics, answered), texts)


def _paying(options: Mapping[str, Any]) -> ModelSettings:
    return ModelSettings(**{name: options[name] for name in _OF_THE_METER if name in options})


def _text(row: Row, trace: Trace) -> Text:
    demos = trace.prompt.built.demos if trace.prompt else ()
    return text_of(row, demos, prompts=[trace.prompt.text() if trace.prompt else ""], continuations=[])


def _sample(text: Text, trace: Trace, unit: int) -> Sample:
    label, confidence, asked = trace.answer
    return Sample(
        id=text.id,
        demos=[demo.id for demo in trace.prompt.built.demos] if trace.prompt else [],
        prompt_hash=prompt_hash(text.prompts),
        tokens=trace.prompt.built.tokens if trace.prompt else 0,
        choice=text.labels.index(label) if label in text.labels else None,
        output=label or "",
        logprobs=[],
        choice_tokens=[],
        vote=None,
        unit=unit,
        confidences={"predictor": round(confidence, 4)},
        fault="unreadable" if label is None else None,
        asked=asked,
    )
