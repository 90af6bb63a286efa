"""`kshot.analyze`"""

import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kshot.analysis import command
from kshot.analysis.budget import BudgetStudy
from kshot.analysis.order import Order
from kshot.analysis.quantity import Quantity
from kshot.analysis.report import Analysis, files_of, write_analysis
from kshot.analysis.study import Call, Study
from kshot.analysis.summary import summarised
from kshot.analysis.template import TEXTS, Templates
from kshot.analysis.transfer import Transfer
from kshot.analysis.unseen import Unseen
from kshot.errors import KshotError, unknown
from kshot.evaluation.runner import Runner
from kshot.evaluation.trials import Grid
from kshot.io.folder import check_folder
from kshot.io.paths import shortener
from kshot.lists import listed
from kshot.loading.tasks import TaskSpec
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_model
from kshot.models.server.chat_apis import finding_chat_apis
from kshot.prompting.builder import PromptBuilder
from kshot.reporting.report import Forecast
from kshot.results.comparison import Performance

STUDIES: dict[str, type[Study]] = {
    "order": Order,
    "quantity": Quantity,
    "unseen": Unseen,
    "transfer": Transfer,
    "template": Templates,
    "budget": BudgetStudy,
}
_SWEPT_BY = {"k": "quantity", "model": "transfer", "annotator": "budget", "budget": "budget"}
_SWEPT_BY |= dict.fromkeys(("template", *TEXTS), "template")


@finding_chat_apis
def analyze(
    kind: str,
    tasks: TaskSpec | Sequence[TaskSpec],
    retrievers: Any,
    *,
    model: str | Path | Sequence[str | Path] | None = None,
    k: int | Sequence[int] | None = None,
    limit: int | None = None,
    seeds: int | Sequence[int] = 0,
    shuffles: int | None = None,
    out: str | Path | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Analysis | Forecast:
    """Run one of the analyses of `kshot analyze`: order, quantity, unseen, transfer, template or budget.

    >>> print(kshot.analyze("quantity", "trec", ["random", "bm25"], k=[1, 4, 16], limit=100))

    The other arguments are those of `evaluate`. What the analysis sweeps is a list: `k`; `model`; `template`, `system`
    and `instruction`; or `annotator` and `budget`. `shuffles` is for the order. The records, report.md and a plot are
    written only if `out` names a folder. With `dry_run` no weights are loaded, and the result counts the work.
    """
    options |= {name: value for name, value in {"model": model, "k": k, "limit": limit}.items() if value is not None}
    if kind not in STUDIES:
        raise unknown("analysis", str(kind), STUDIES)
    for name, owner in _SWEPT_BY.items():
        if owner != kind and isinstance(options.get(name), list | tuple | range):
            raise KshotError(f"The {kind} analysis takes one `{name}`. Give one, or use the {owner} analysis.")
    if shuffles is not None and kind != "order":
        raise KshotError(f"The {kind} analysis has no shuffles. Leave out `shuffles`, or use the order analysis.")
    call = Call(kind, listed(tasks), listed(retrievers), listed(seeds), options, shuffles)
    study = STUDIES[kind](call)
    target = None if out is None or dry_run else Path(out).expanduser()
    if target:
        check_folder(target, files_of(target, kind))
    runner, performances, forecasts = Runner(), list[Performance](), list[Forecast]()

    meter = Meter(study.models[0], dry_run)

    def sweep(opened: Model) -> None:
        cells = list(study.cells(runner, opened))
        if dry_run:
            forecasts.append(runner.forecast(cells, opened))
        else:
            performances.extend(runner.run(cells, opened))

    def finish(opened: Model) -> Analysis | Forecast:
        """Under a launcher only the main process gets here, so only it has the results and writes them."""
        sweep(opened)
        if dry_run:
            return Forecast.total(forecasts)
        arguments = command.arguments(call)
        analysis = summarised(
            kind, arguments, type(study), performances, runner.finish(performances, opened), runner.cautions
        )
        if target:
            write_analysis(target, performances, analysis, shortener(arguments))
        return analysis

    for settings in study.models[1:]:
        with_model(settings, partial(_check_fit, study.grid))
    for settings in study.models[:-1]:
        with_model(settings, sweep, meter)
        gc.collect()  # cycles would keep these weights in memory beside the next model's
    return with_model(study.models[-1], finish, meter)


def _check_fit(grid: Grid, model: Model) -> None:
    """A later model's wrong name or short context must not wait for the first to finish. No weights are loaded."""
    for task in grid.tasks:
        PromptBuilder(task.definition, task.template, model.tokenizer, grid.settings)
