"""A run's page: the terminal's tables under a plot of each task, and their verdict in words."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from kshot.errors import KshotError
from kshot.inspection import stored
from kshot.inspection.answers import method_names
from kshot.page.document import Contents, Section
from kshot.reporting import comparison, figures
from kshot.reporting.blocks import Block, Mark, Panel, Table, Words
from kshot.reporting.figures import control_caveats, points
from kshot.results import cautions
from kshot.results.comparison import (
    Comparison,
    Performance,
    against_baseline,
    against_controls,
    by_task,
    compared,
    ranked,
)
from kshot.results.row_scores import stored_controls
from kshot.stats.intervals import TIE

_TOKENS_VARY = 1.1  # the longest mean prompt over the shortest
_TASKS_IN_A_TITLE = 4


def contents(folder: Path, trust_code: bool) -> Contents:
    performances = stored.performances(folder, trust_code)
    if cells := [cell for cell in dict.fromkeys(each.cell for each in performances if not each.has_setup) if cell]:
        raise KshotError(
            f"The records in {folder} are from commands with different settings ({'; '.join(cells[:3])}). "
            "Give the --out folder of one, or compare settings with `kshot analyze`."
        )
    (gains,), (over_controls,) = compared(against_baseline(performances)), compared(against_controls(performances))
    tasks, (*blocks, legend) = by_task(performances), comparison.blocks(performances, gains, over_controls)
    sections = [
        Section(heading, [*own, *_stored_controls(shown)], list(score_panels(shown)))
        for (heading, own), shown in zip(_by_heading(blocks), tasks.values(), strict=True)
    ]
    return Contents(
        "Run",
        ", ".join(tasks) if len(tasks) <= _TASKS_IN_A_TITLE else f"{len(tasks)} tasks",
        list(_verdict(tasks, gains, over_controls)),
        facts(performances),
        [*sections[:-1], Section(sections[-1].title, [*sections[-1].blocks, legend], sections[-1].panels)],
        performances,
        cautions_of(performances),
    )


def score_panels(performances: Sequence[Performance]) -> Iterator[Panel]:
    """Of one task: its scores, and where the prompts differ in size, the scores against that."""
    first, named = performances[0], list(zip(method_names(performances), performances, strict=True))
    yield Panel(first.metric, "with 95% intervals", {"": [Mark(name, each.estimate) for name, each in named]})
    if tokens_vary([each.tokens for each in performances]):
        series = {name: [Mark(each.tokens, each.estimate)] for name, each in named}
        yield Panel(first.metric, "against the size of the prompt", series, "prompt tokens")


def tokens_vary(means: Sequence[float]) -> bool:
    return max(means) > _TOKENS_VARY * min(means)


def facts(performances: Sequence[Performance]) -> list[str]:
    """Those that all share."""
    results = [each.result for each in performances]
    said = [(each.protocol.model, f"k = {each.protocol.k}", f"{each.task.rows:,} rows") for each in results]
    return [column[0] for column in zip(*said, strict=True) if len(set(column)) == 1]


def cautions_of(performances: Sequence[Performance]) -> list[str]:
    """Those of the terminal's that the records can tell."""
    methods = [(each.task, record.result.method) for each in performances for record in each.whole]
    said = list(dict.fromkeys(caution for method in methods for caution in cautions.about_method(*method)))
    said += cautions.about_records(performances)
    for task, (first, *_) in by_task(performances).items():
        if twins := first.result.counts.also_in_pool:
            said.append(cautions.about_twins(task, twins, first.result.task.rows, first.result.protocol.allow_overlap))
    return said


def _stored_controls(performances: Sequence[Performance]) -> Iterator[Table]:
    """Under a metric that is a user's code or a judge, a record keeps only their scores, which allow no test."""

    def cells(each: Performance) -> dict[str, str]:
        kept = [stored_controls(record.result) for record in each.records]
        return {name: points(fmean(own[name] for own in kept)) for name in kept[0] if all(name in own for own in kept)}

    named = zip(method_names(performances), performances, strict=True)
    if rows := [{"retriever": name, **own} for name, each in named if not each.controls and (own := cells(each))]:
        meanings = " ".join(control_caveats(name for row in rows for name in row))
        yield Table.of(rows, 1, note=f"{meanings} Their tests against the model are in the run's run.json.")


def _by_heading(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    parts: list[tuple[str, list[Block]]] = []
    for block in blocks:
        if isinstance(block, Words) and block.style == "bold":
            parts.append((block.text, []))
        else:
            parts[-1][1].append(block)
    return parts


def _verdict(
    tasks: dict[str, list[Performance]], gains: Sequence[Comparison], over_controls: Sequence[Comparison]
) -> Iterator[str]:
    said = {task: list(_on_a_task(own, gains, over_controls)) for task, own in tasks.items()}
    if len(tasks) == 1:
        yield from next(iter(said.values()))
        return
    tested = [each.gain for each in gains if not each.gain.withheld]
    better, worse = (sum(each.significant and sign * each.difference > 0 for each in tested) for sign in (1, -1))
    if better or worse:
        outcome = f"{better or 'none'} show{'s' * (better < 2)} a gain and {worse or 'none'} a loss"
        yield f"Of {len(tested)} comparisons with the baseline on {len(tasks)} tasks, {outcome}."
    elif tested:
        yield f"No retriever is shown to differ from the baseline on any of {len(tasks)} tasks."
    else:
        yield f"Scores on {len(tasks)} tasks."
    yield from (f"{task}: {' '.join(sentences)}" for task, sentences in said.items())


def _on_a_task(
    performances: Sequence[Performance], gains: Sequence[Comparison], over_controls: Sequence[Comparison]
) -> Iterator[str]:
    """Only what was tested is called better: each retriever against the baseline, and against its best control."""
    names = dict(zip(performances, method_names(performances), strict=True))
    methods = ranked(performances) or performances
    baseline, best = names[methods[0]], max(methods, key=lambda each: each.estimate.score)
    own = sorted((each for each in gains if each.method in names), key=lambda each: -each.gain.difference)
    clear = [each for each in own if each.gain.significant]
    score = f"{points(best.estimate.score)} in {best.metric}"

    def said(some: Sequence[Comparison]) -> str:
        return ", ".join(f"{names[each.method]} ({points(each.gain.difference, '+')})" for each in some)

    better, worse = ([each for each in clear if sign * each.gain.difference > 0] for sign in (1, -1))
    lead = next((each for each in better if each.method is best), None)
    if not own:
        yield f"{names[best]} scores {score}."
    elif lead:
        yield f"{names[best]} scores {score}, {points(lead.gain.difference)} points above {baseline}."
        yield f"That gain is significant: {figures.difference(lead.gain)}, p {_p(lead)}."
    elif len(worse) == len(own):
        yield f"{baseline}, the baseline, is best, with {score}."
    else:
        if not clear:
            yield f"No retriever is shown to differ from {baseline}."
        level = [names[each] for each in methods if best.estimate.score - each.estimate.score < TIE]
        yield f"{' and '.join(level)} {'share' if level[1:] else 'has'} the highest score, {score}."
    if others := [each for each in better if each is not lead]:
        untested = f" No test compares {'them' if others[1:] else 'it'} with {names[best]}." if lead else ""
        yield f"{'Also better' if lead else 'Better'} than {baseline}: {said(others)}.{untested}"
    if worse:
        yield f"Worse than {baseline}: {said(worse)}."
    if unclear := [each for each in own if not each.gain.significant and not each.gain.withheld]:
        yield f"These rows are too few to tell {said(unclear)} from {baseline}."
    if untestable := [each for each in own if each.gain.withheld]:
        yield f"Not tested against {baseline}: {said(untestable)}, since {untestable[0].gain.withheld}."
    yield from (_against_control(each, names[best]) for each in over_controls if each.method is best)


def _against_control(test: Comparison, name: str) -> str:
    gap = test.gain.difference
    alone = f"With no language model, the control “{test.baseline.facts['control']}” scores"
    if not test.gain.significant:
        return (
            f"{alone} {points(test.baseline.estimate.score)}, which these rows cannot tell from {name} with the model."
        )
    side = "below" if gap > 0 else "above"
    return f"{alone} {points(test.baseline.estimate.score)}: {points(abs(gap))} points {side} {name} with the model."


def _p(test: Comparison) -> str:
    shown = figures.p_value(test.gain)
    return shown.replace("<", "< ") if shown.startswith("<") else f"= {shown}"
