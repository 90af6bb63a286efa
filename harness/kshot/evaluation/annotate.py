"""The annotation stage by itself: from a file of unlabelled text to a file of the rows most worth labelling."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kshot.data.files import OWN, Files
from kshot.data.task import Example
from kshot.errors import KshotError, log
from kshot.io.write import check_new, write_table
from kshot.lists import listed
from kshot.loading.own import define
from kshot.loading.unlabelled import Sheet, read_sheet
from kshot.models.cache import Spent
from kshot.models.meter import Meter, metering
from kshot.models.opening import with_model
from kshot.plugin import Context, Query
from kshot.prompting.builder import PromptBuilder
from kshot.selection.annotation import Stage, choose
from kshot.selection.registry import resolve_annotator
from kshot.selection.resources import OpenEncoders, Resources
from kshot.selection.scorer import ModelScorer
from kshot.settings import DataSettings, Settings, whole_number

_FIRST_ROUND = "Label a first batch with another annotator, such as mfl, and pass that file as --labelled."
_ONE_ROUND = (
    "Ask for a single round. For least-confidence and vote-k, set the option `first` to at most the number of labelled "
    "rows, and any `step` to at least --budget."
)


def annotate(
    file: str | Path,
    *,
    input: str | Sequence[str],
    annotator: Any,
    budget: int,
    out: str | Path,
    target: str = "label",
    labelled: str | Path | Sequence[str | Path] = (),
    with_labelled: bool = False,
    seed: int = 0,
    **options: Any,
) -> list[dict[str, Any]]:
    """Write the `budget` rows of `file` that are most worth labelling to `out`, as `kshot annotate` does.

    >>> kshot.annotate("texts.csv", input="text", annotator="mfl", budget=50, out="first.xlsx")

    Rows that have a label, in `file` or in the files `labelled`, steer the choice and are not chosen again;
    `with_labelled` copies them to the top of `out`. `columns` and `encoding` describe `file`, as in `Files`. Other
    `options` serve annotators that ask a model: `kind`, `instruction`, and those of `kshot run` for the prompt and
    the model. Returns the rows chosen.
    """
    own = {name: options.pop(name) for name in ("columns", "encoding", "kind", "instruction") & options.keys()}
    files = Files(file, input, target, **own)
    settings = Settings.of(options)
    if settings.data != DataSettings() or settings.model.processes > 1:
        raise KshotError("annotate reads its whole file in one process. Give options of the prompt and the model only.")
    stage = Stage(resolve_annotator(annotator), whole_number("budget", budget, 1))
    check_new(path := Path(out).expanduser())
    sheet = read_sheet(files, listed(labelled))
    _check_enough(sheet, files, budget)

    positions = _choose(stage, sheet, files, settings, whole_number("seed", seed, 0))
    rows = [{**sheet.unlabelled[position].cells, sheet.target: ""} for position in positions]
    kept = [item.cells for item in sheet.labelled] if with_labelled else []
    write_table(path, list(dict.fromkeys([*sheet.columns, *(name for row in kept for name in row)])), [*kept, *rows])
    log.info(
        f"Wrote {len(rows):,} of {len(sheet.unlabelled):,} unlabelled inputs to {out}"
        + (f", {'below' if kept else 'without'} the {len(sheet.labelled):,} labelled" if sheet.labelled else "")
        + f". Fill in the column {sheet.target!r}; the file then works as --pool."
    )
    return rows


def _check_enough(sheet: Sheet, files: Files, budget: int) -> None:
    if not sheet.unlabelled and sheet.labelled:
        raise KshotError(
            f"Every input of {files.pool} has a label already, in the column {sheet.target!r}. "
            "Add rows without one, or name a new column with --target."
        )
    if not sheet.unlabelled:
        raise KshotError(f"No row of {files.pool} has an input. Check --input.")
    if budget > (count := len(sheet.unlabelled)):
        raise KshotError(
            f"--budget is {budget:,}, but {files.pool} has only {count:,} different input(s) without a label. "
            f"Give {count:,} or less."
        )


def _choose(stage: Stage, sheet: Sheet, files: Files, settings: Settings, seed: int) -> list[int]:
    """Positions in `sheet.unlabelled`."""
    name, known = stage.annotator.name, len(sheet.labelled)
    examples = [Example(item.text, (item.label,), (), item.place) for item in sheet.labelled]
    definition = None
    if len({example.references for example in examples}) > 1:  # one answer tells nothing of the kind of task
        definition, examples, _ = define(files, examples, [])
    choices = examples[0].choices if examples else ()
    items = [*sheet.labelled, *sheet.unlabelled]

    def label_of(at: int) -> str:
        if at >= known:
            remedy = _ONE_ROUND if known else _FIRST_ROUND
            raise KshotError(f"{name} needs the labels of rows that it has just chosen, and nobody gave them. {remedy}")
        return examples[at].references[0]

    meter = Meter(settings.model)

    @cache
    def scorer() -> ModelScorer:
        if definition is None:
            raise KshotError(f"{name} asks a model, whose prompts need rows with two or more labels. {_FIRST_ROUND}")
        model = with_model(settings.model, lambda model: model, meter)
        builder = PromptBuilder(definition, next(iter(definition.templates.values())), model.tokenizer, settings.prompt)
        return ModelScorer(builder, model, settings.prompt.k, seed, Spent())

    opened = OpenEncoders(settings.model.device, settings.model.trust_remote_code)
    context = Context(OWN, files.instruction, seed, Resources(opened, scorer))
    queries = [Query(item.place, item.text, choices) for item in items]
    with metering(meter):
        chosen = choose(stage, context, queries, label_of, range(known))
    meter.log()
    if chosen.approximation:
        log.warning("The annotator %s took a short cut: %s.", name, chosen.approximation)
    return [position - known for position in chosen.positions]
