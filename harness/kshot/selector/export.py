"""Makes a selector of one record of a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kshot.data.files import Files, input_columns
from kshot.data.pattern import slots
from kshot.data.sources import Source, Sources
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.evaluation.controls import encoder_of
from kshot.models.base import Dialect
from kshot.models.embedders import locate_encoder
from kshot.models.vectors import cached_vectors
from kshot.results.controls import CLASSIFIER, COPY, MAJORITY, VOTE, WITH_ENCODER
from kshot.results.records import MethodFacts, Origin, Record, Result
from kshot.results.restore import model_settings, prompt_settings, reopen_task, where_it_ran
from kshot.selection.registry import file_of, summaries
from kshot.selector import counting, fidelity
from kshot.selector.bundle import Bundle, check_nothing_is_lost
from kshot.selector.method import as_recorded, code_of, shippable
from kshot.selector.models import PinnedModels, pin_of
from kshot.selector.picking import pick
from kshot.selector.predicting import predictor_for
from kshot.selector.recipe import Borrowed, Columns, Counting, Predictor, Recipe
from kshot.selector.selector import Selector
from kshot.settings import ModelSettings
from kshot.trust import require_trust, without_credentials


def export(
    run: str | Path,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    predict: str | None = None,
    **which: Any,
) -> Selector:
    """The selector of a run's record, as `kshot export` makes it. It is saved if `out` names a folder.

    `which` picks the record: `task`, `retriever`, `seed`, `k`, `order`, `template`, `model`, `pool_size`, `budget`,
    `annotator` and `draw`. `data` is the run's `--data` folder, if that has moved. `predict` names the control that
    `Selector.predict` answers by, as the run's table names it.
    """
    record = pick(Path(run).expanduser(), which)
    if out is not None:
        check_nothing_is_lost(Path(out).expanduser())
    _refuse_what_cannot_ship(record.result)
    trusted = trust_remote_code or _is_typed(which.get("retriever"), record)
    require_trust(f"The run {run}", [record.result.method.retriever], trusted)
    task = reopen_task(record, None if data is None else str(data))
    selector = selector_of(record, task, predict, trust_remote_code=trust_remote_code, device=device)
    if out is not None:
        selector.save(out)
        retriever = record.result.method.retriever
        log.info("Saved %s with %s rows of %s.", retriever, f"{len(selector.pool):,}", record.result.task.name)
        log.info("Load it with: kshot.Selector.load(%r%s)", str(out), ", trust_code=True" if file_of(retriever) else "")
    return selector


def selector_of(
    record: Record, task: Task, control: str | None = None, *, trust_remote_code: bool = False, device: str = "auto"
) -> Selector:
    """It is held to the record's prompts before it is returned. `task` has the record's pool and rows."""
    used, predictor = record.result.method, _predictor(record.result.method, task.definition.kind, control)
    if used.annotation:
        chosen = set(used.annotation.chosen)
        task = replace(task, pool=[demo for demo in task.pool if demo.id in chosen])
    with where_it_ran(record):
        tokens, files = counting.capture(_model(record, trust_remote_code))
        recipe = _recipe(record, task, tokens, predictor)
        method = as_recorded(used.retriever, recipe)
        bundle = Bundle(recipe, list(task.pool), files | code_of(used.retriever), _encoders(used))
        settings = ModelSettings(device=device, trust_remote_code=trust_remote_code)
        models = PinnedModels(bundle, settings, recorded=used.checkpoints)
        selector = Selector(bundle, method, models, cached_vectors)
        with models.vectors.reading(cached_vectors):  # the run has paid for its queries' vectors
            fidelity.check(selector, bundle, record, task)
    return selector


def _predictor(used: MethodFacts, kind: str, control: str | None) -> Predictor:
    usual = predictor_for(used.retriever, used.options, copies=kind == "generation")
    if control is None:
        return usual
    encoder = encoder_of(used)
    predictors = {
        "generation": {COPY: usual},
        "classification": {VOTE: usual, MAJORITY: Predictor(by="majority"), CLASSIFIER: Predictor(by="classifier")}
        | ({WITH_ENCODER: Predictor(by="classifier", encoder=encoder)} if encoder else {}),
    }.get(kind, {})
    if control not in predictors:
        remedy = f"Choose from: {', '.join(predictors)}." if predictors else "Leave out --predict."
        raise KshotError(f"This record has no control {control!r:.40} to predict by. {remedy}")
    return predictors[control]


def _is_typed(spec: object, record: Record) -> bool:
    """Whether the user has named the run's retriever, as the very file that the run's own folder makes of it."""
    if spec != record.result.method.retriever or (file := file_of(record.result.method.retriever)) is None:
        return False
    typed = Path(file).expanduser().resolve()
    with where_it_ran(record):
        return Path(file).expanduser().resolve() == typed


def _refuse_what_cannot_ship(result: Result) -> None:
    used = result.method
    if used.ceiling:
        shippable(used.retriever)
    if (under := result.selected_under) and under.task != result.task:
        raise KshotError(
            f"These demonstrations were selected in the template {under.task.template}, and a selector would select in "
            f"{result.task.template}. Export a `kshot run --template {result.task.template}`."
        )
    name = used.retriever.partition(":")[0]
    if not file_of(used.retriever) and name not in {each["name"] for each in summaries("retriever")}:
        raise KshotError(
            f"The retriever {name} is not installed, or the run was given it as a class or an instance. "
            "Install it, or repeat the run with ./file.py:Class, which takes the model's answers from the cache."
        )


def _model(record: Record, trust_remote_code: bool) -> ModelSettings:
    settings = replace(model_settings(record), trust_remote_code=trust_remote_code)
    on_the_hub = settings.base_url is None and not Path(settings.model).expanduser().is_dir()
    return replace(settings, revision=record.result.protocol.revision) if on_the_hub else settings


def _encoders(used: MethodFacts) -> Borrowed:
    """Each as the run had it."""
    pins = {}
    for name, revision in used.encoders.items():
        found = locate_encoder(name, None if Path(name).expanduser().is_dir() else revision)
        if found.revision != revision:
            raise KshotError(f"The encoder {name} has changed since the run. Put it back, or repeat the run.")
        pins[name] = pin_of(found)
    return Borrowed(encoders=pins)


def _recipe(record: Record, task: Task, tokens: Counting, predictor: Predictor) -> Recipe:
    source = _source(record.origin, task)
    template = task.template.model_copy(update={"input": source.input or task.template.input, "sources": Sources()})
    names = {slot: source.columns.get(slot, slot) for slot in slots(template.input)}
    definition = {
        "templates": {task.template_name: template},
        "sources": Sources(),
        "metrics": list(record.result.metrics),
    }
    return Recipe(
        retriever=record.result.method.retriever,
        options=record.result.method.options,
        seed=record.result.seed,
        task=task.definition.model_copy(update=definition),
        prompt=replace(
            prompt_settings(record), allow_overlap=True
        ),  # hiding a row from its own input is for evaluation
        counting=tokens,
        columns=Columns(names=names, one_line=[slot for slot in names if names[slot] in source.one_line]),
        predictor=predictor,
        rules=record.result.method.rules,
        request=without_credentials(record.result.protocol.request or {}),
        dialect=record.result.dialect or Dialect(),
        reasoned=record.result.reasoned,
    )


def _source(origin: Origin | None, task: Task) -> Source:
    if origin and isinstance(origin.task, dict):
        names = input_columns(Files(**origin.task))
        return Source(columns=dict(zip(slots(task.template.input), names, strict=True)))
    return task.definition.sources_of(task.template)[task.source]
