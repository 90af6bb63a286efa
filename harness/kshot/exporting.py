"""`kshot.export`: makes a selector of one record of a run, and holds it to that record's prompts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from kshot import migrations
from kshot.checkpoints.manifest import MANIFEST, Manifest
from kshot.data.files import Files, input_columns
from kshot.data.pattern import slots
from kshot.data.sources import Source, Sources
from kshot.data.task import Task
from kshot.errors import KshotError, log, unknown
from kshot.evaluation.controls import controls_of
from kshot.io.paths import found_from
from kshot.models.embedders import locate_encoder
from kshot.models.vectors import cached_vectors
from kshot.pipeline import Pipeline
from kshot.prompting.builder import PromptBuilder
from kshot.results.records import MethodFacts, Origin, Record, Result, prompt_hash
from kshot.results.restore import model_settings, origin_of, reopen_task
from kshot.results.storage import read_run
from kshot.selection.registry import as_stored, file_of, resolve, summaries, with_file_in
from kshot.selector import counting
from kshot.selector.bundle import Bundle, check_nothing_is_lost
from kshot.selector.code import code_of
from kshot.selector.models import PinnedModels, pin_of
from kshot.selector.recipe import Borrowed, Columns, Counting, Recipe
from kshot.selector.selector import Selector
from kshot.settings import ModelSettings
from kshot.trust import require_trust

_MOST_LISTED = 20
_ROWS = 50
_NEAR_TIES = 0.1  # the share of rows that rounding on other hardware may be blamed for


def export(
    run: str | Path,
    out: str | Path | None = None,
    *,
    retriever: str | None = None,
    task: str | None = None,
    k: int | None = None,
    predict: str | None = None,
    data: str | Path | None = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    **which: Any,
) -> Selector:
    """The selector of a run's record, as `kshot export` makes it. It is saved if `out` names a folder.

    >>> selector = kshot.export("runs/tickets", "selector", retriever="bm25")

    `retriever`, `task` and `k` pick the record, and so do `seed`, `order`, `template`, `model`, `system`, `pool_size`,
    `budget`, `annotator` and `draw`. `predict` names the control that `Selector.predict` answers by, as the run's table
    names it. `data` is the run's `--data` folder, if that has moved.
    """
    record = pick(Path(run).expanduser(), {"task": task, "retriever": retriever, "k": k, **which})
    result, pipeline = record.result, record.result.pipeline
    if out is not None:
        check_nothing_is_lost(Path(out).expanduser())
    _refuse_what_cannot_ship(result)
    require_trust(f"The run {run}", [pipeline.retriever], trust_remote_code or _is_typed(retriever, record))
    if predict is not None:
        if predict not in (controls := controls_of(result.task.kind, result.method)):
            remedy = f"Choose from: {', '.join(controls)}." if controls else "Leave out --predict."
            raise KshotError(f"This record has no control {predict!r:.40} to predict by. {remedy}")
        pipeline = pipeline.predicting_by(predict, result.method.encoder_for(predict))
    rows = reopen_task(record, None if data is None else str(data))
    selector = selector_of(
        pipeline, result.method, rows, record, ModelSettings(device=device, trust_remote_code=trust_remote_code)
    )
    if out is not None:
        selector.save(out)
        trust = ", trust_code=True" if file_of(pipeline.retriever) else ""
        log.info(f"Saved {pipeline.retriever} with {len(selector.pool):,} rows of {rows.name}.")
        log.info(f"Load it with: kshot.Selector.load({str(out)!r}{trust})")
    return selector


def selector_of(pipeline: Pipeline, used: MethodFacts, task: Task, record: Record, settings: ModelSettings) -> Selector:
    """`record` is of the same task and model. If of the same retriever and pool too, its prompts are checked."""
    start, hides_own_rows = origin_of(record).start, not pipeline.prompt.allow_overlap
    same_pool = len(task.pool) == record.result.task.pool_size
    if used.annotation:
        chosen = set(used.annotation.chosen)
        task = replace(task, pool=[demo for demo in task.pool if demo.id in chosen])
    model = _model(record, settings.trust_remote_code)
    tokens, files = counting.capture(model)
    if pipeline.model and model.base_url is None:
        folder = Path(model.model).expanduser()
        local = {"path": str(folder.resolve())} if folder.is_dir() else {"revision": model.revision}
        pipeline = pipeline.model_copy(
            update={"model": pipeline.model.model_copy(update=local | {"dtype": model.dtype})}
        )
    serving = pipeline.model_copy(update={"prompt": replace(pipeline.prompt, allow_overlap=True)})
    recipe, spec = _recipe(serving, record, task, tokens), with_file_in(start, pipeline.retriever)
    bundle = Bundle(recipe, list(task.pool), files | code_of(spec), _encoders(used, start))
    models = PinnedModels(bundle, settings, start=start)
    selector = Selector(bundle, as_stored(resolve(spec), pipeline.retriever, used.options), models, cached_vectors)
    if same_pool and (used, pipeline.prompt.k) == (record.result.method, record.result.protocol.k):
        with models.vectors.reading(cached_vectors):  # the run has paid for its queries' vectors
            _check_prompts(selector, bundle, record, task, task.twins if hides_own_rows else {})
    return selector


def _is_typed(spec: str | None, record: Record) -> bool:
    """Whether the user has named the retriever's file, and it is the one that the run's own folder has by that name."""
    file = file_of(spec or "")
    return (
        file is not None
        and Path(file).expanduser().resolve() == (origin_of(record).start / Path(file).expanduser()).resolve()
    )


def _refuse_what_cannot_ship(result: Result) -> None:
    used = result.method
    if used.ceiling:
        resolve(used.retriever)  # which refuses it
    for checkpoint in used.checkpoints if not used.options.get("checkpoint") else ():
        if retired := migrations.retired_checkpoint(checkpoint.weights_hash):
            raise KshotError(f"This run can no longer be exported. {retired}")
    if (under := result.selected_under) and under.task != result.task:
        raise KshotError(
            f"These demonstrations were selected in the template {under.task.template}, and a selector would select in "
            f"{result.task.template}. Export a `kshot run --template {result.task.template}`."
        )
    name = used.retriever.partition(":")[0]
    if not file_of(used.retriever) and name not in {summary["name"] for summary in summaries("retriever")}:
        raise KshotError(
            f"The retriever {name} is not installed, or the run was given it as a class or an instance. "
            "Install it, or repeat the run with ./file.py:Class, which takes the model's answers from the cache."
        )


def _model(record: Record, trust_remote_code: bool) -> ModelSettings:
    settings = replace(model_settings(record), trust_remote_code=trust_remote_code)
    on_the_hub = settings.base_url is None and not Path(settings.model).expanduser().is_dir()
    return replace(settings, revision=record.result.protocol.revision) if on_the_hub else settings


def _encoders(used: MethodFacts, start: Path) -> Borrowed:
    """Each as the run had it."""
    pins = {}
    for name, revision in used.encoders.items():
        place = found_from(start, name)
        found = locate_encoder(place, None if Path(place).expanduser().is_dir() else revision)
        if found.revision != revision:
            raise KshotError(f"The encoder {name} has changed since the run. Put it back, or repeat the run.")
        pins[name] = pin_of(found)
    return Borrowed(encoders=pins)


def _recipe(pipeline: Pipeline, record: Record, task: Task, tokens: Counting) -> Recipe:
    """Its task has neither sources nor the options of metrics, which may hold addresses and credentials."""
    source = _source(origin_of(record), task)
    template = task.template.model_copy(update={"input": source.input or task.template.input, "sources": Sources()})
    names = {slot: source.columns.get(slot, slot) for slot in slots(template.input)}
    kept = {"templates": {task.template_name: template}, "sources": Sources(), "metrics": list(record.result.metrics)}
    own = origin_of(record).task
    one_line = [slot for slot in names if names[slot] in source.one_line]
    others = {name: own.get(name) for name in ("target", "rationale")} if isinstance(own, dict) else {}
    columns = Columns(names=names, one_line=one_line, **others)
    return Recipe(pipeline=pipeline, task=task.definition.model_copy(update=kept), counting=tokens, columns=columns)


def _source(origin: Origin, task: Task) -> Source:
    if isinstance(origin.task, dict):
        names = input_columns(Files(**origin.task))
        return Source(columns=dict(zip(slots(task.template.input), names, strict=True)))
    return task.definition.sources_of(task.template)[task.source]


class _Facet(NamedTuple):
    flag: str
    of: Callable[[Result], object]


_FACETS = {
    "task": _Facet("-t", lambda result: result.task.name),
    "retriever": _Facet("-r", lambda result: result.method.retriever),
    "seed": _Facet("--seed", lambda result: result.seed),
    "draw": _Facet("--draw", lambda result: result.draw or 0),
    "k": _Facet("-k", lambda result: result.protocol.k),
    "order": _Facet("--order", lambda result: result.protocol.order),
    "template": _Facet("--template", lambda result: result.task.template),
    "model": _Facet("--model", lambda result: result.protocol.model),
    "system": _Facet("--system", lambda result: result.protocol.system or ""),
    "pool_size": _Facet("--pool-size", lambda result: result.task.pool_size),
    # Values that a user can type, for the records of a whole pool beside those of a budget.
    "budget": _Facet("--budget", lambda result: result.protocol.budget or 0),
    "annotator": _Facet("--annotator", lambda result: result.method.annotator or "none"),
}


def pick(run: Path, wanted: Mapping[str, object]) -> Record:
    if strays := [name for name in wanted if name not in _FACETS]:
        raise unknown("option", strays[0], _FACETS)
    # Several cells of an analysis may hold the same record.
    settings = {"task", "protocol", "method", "seed"}
    records = list({record.result.model_dump_json(include=settings): record for record in read_run(run)}.values())
    for name, value in wanted.items():
        if value is None:
            continue
        flag, of = _FACETS[name]
        if not (matching := [record for record in records if str(of(record.result)) == str(value)]):
            there = ", ".join(dict.fromkeys(str(of(record.result)) for record in records))
            raise KshotError(f"No record in {run} matches {flag} {value}. Choose from: {there}.")
        records = matching
    if len(records) > 1:
        raise KshotError(f"{len(records)} records in {run} match. {_choices([record.result for record in records])}")
    return records[0]


def _choices(results: Sequence[Result]) -> str:
    differing = [facet for facet in _FACETS.values() if len({facet.of(result) for result in results}) > 1]
    flags = [" ".join(f"{flag} {quote(str(of(result)))}" for flag, of in differing) for result in results]
    if not differing:
        return "No option tells them apart. Give the folder of one record, which holds its result.json."
    scores = ["{} {:.3f}".format(*next(iter(result.metrics.items()))) for result in results]
    width = max(map(len, flags))
    lines = [f"  {line:{width}}   ({score})" for line, score in zip(flags, scores, strict=True)]
    more = [f"  and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []
    return "\n".join(["Choose one by adding:", *lines[:_MOST_LISTED], *more])


def _check_prompts(
    selector: Selector, bundle: Bundle, record: Record, task: Task, hidden: Mapping[str, frozenset[int]]
) -> None:
    """A record has no hash of a plugin's code or of a tokenizer, so only their answers can show a change.

    `hidden` are the pool rows that the run kept from each query. A selector shows them.
    """
    _check_checkpoints(bundle, record)
    recipe, pipeline, by_id = bundle.recipe, bundle.recipe.pipeline, {row.query.id: row.query for row in task.rows}
    cross_fitted = hidden if record.result.method.folds else ()  # which no single index would repeat
    samples = [sample for sample in record.samples if sample.id not in cross_fitted][:_ROWS]
    tokenizer = counting.restore(recipe.counting, bundle.files)
    builder = PromptBuilder(recipe.task, recipe.template, tokenizer, pipeline.prompt)
    differing = []
    for sample in samples:
        query, own = by_id[sample.id], {task.pool[position].id for position in hidden.get(sample.id, ())}
        (ranked,) = selector.select([query], pipeline.prompt.k + len(own))
        built = builder.build(
            query, [demo for demo in ranked if demo.id not in own][: pipeline.prompt.k], pipeline.seed
        )
        prompts = [tokenizer.render(request.prompt) for request in built.recorded(builder.scoring)]
        if [demo.id for demo in built.demos] != sample.demos:
            differing.append(query.id)
        elif built.tokens != sample.tokens or prompt_hash(prompts) != sample.prompt_hash:
            raise KshotError(
                f"The prompt for {query.id} is no longer what the run scored, so the tokenizer or the chat template "
                f"of {recipe.counting.model} has changed. Put it back, or repeat the run."
            )
    if differing:
        found = f"{len(differing)} of {len(samples)} rows, such as {differing[0]}, now get other demonstrations"
        if len(differing) > _NEAR_TIES * len(samples):
            raise KshotError(
                f"{found}. Either {pipeline.retriever}, kshot or the model's tokenizer has changed since, or the "
                "retriever's answers are not repeatable, which `kshot check` tests. Repeat the run."
            )
        log.warning("%s. Near ties can fall the other way on other hardware; a changed retriever does this too.", found)


def _check_checkpoints(bundle: Bundle, record: Record) -> None:
    recorded = {checkpoint.weights_hash for checkpoint in record.result.method.checkpoints}
    for name, place in bundle.borrowed.checkpoints.items():
        if recorded and Manifest.model_validate_json(bundle.files[f"{place}/{MANIFEST}"]).weights_hash not in recorded:
            raise KshotError(
                f"The checkpoint {name.strip(':')} has changed since the run. Put it back, or repeat the run."
            )
