"""A ranking as a table for people, and as rows for programs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from kshot.leaderboards.standings import Ranking, Standing
from kshot.reporting import fields, figures
from kshot.reporting.blocks import Table
from kshot.reporting.figures import MISSING, control_caveats, interval_caveats, points

SEEN, TIED = "†", "≈"
_ENTRY, _MEANS = ("Rank", "Entry"), ("Mean seen", "Mean unseen", "Mean")
_RANKING = (*_ENTRY, *_MEANS, "Gap", "Holm p", "Tasks")
_CONTROLS = ("Vote", "Best control", "Model - control", "Its Holm p", "One label")
_COSTS = ("Demos", "Prompt tokens", "LM tokens", "Time (ms)")
_ABOUT_COSTS = (
    "Demos and Prompt tokens are those of one prompt. LM tokens and Time are what choosing cost for one query, "
    "annotation and indexing included. Time is that of the entry's own machine, without what its cache already held."
)
_ABOUT_TASKS = (
    "Tasks says whether an entry was trained or tuned on these, by its checkpoint or else by its author's word. "
    "Learning from the board's own pools does not count."
)


def leading(ranking: Ranking) -> Table:
    """The ranking itself, in few enough columns for a page."""
    verified = ["Verified"] * any(each.entry.declaration for each in ranking.standings)
    note = " ".join([*_about_the_ranking(ranking), _ABOUT_TASKS])
    return _table(ranking, [*_RANKING, *verified], ranking.kind.capitalize(), note)


def details(ranking: Ranking) -> list[Table]:
    """The scores on each task, the controls where there are any, and the costs."""
    kind, standings = ranking.kind.capitalize(), ranking.standings
    by_task = [
        name for name in _cells(ranking, standings[0]) if name not in (*_RANKING, *_CONTROLS, *_COSTS, "Verified")
    ]
    seen = any("seen" in _exposures(each).values() for each in standings)
    notes = [f"{SEEN} marks a task that the entry was trained or tuned on."] if seen else []
    if partial := [f"{metric} on {task}" for task, metric in ranking.partial_credit.items() if task in ranking.tasks]:
        notes.append(f"In brackets is partial credit, which ranks nothing: {', '.join(partial)}.")
    controls = _table(ranking, ["Entry", *_CONTROLS], f"{kind}, against no model", " ".join(_about_controls(ranking)))
    estimated = " ~ marks a high estimate, where the server did not count its tokens."
    return [
        _table(ranking, ["Entry", *by_task], f"{kind}, task by task", " ".join(notes)),
        *([controls] if controls.headers[1:] else []),
        _table(
            ranking,
            ["Entry", *_COSTS],
            f"{kind}, the cost",
            _ABOUT_COSTS + estimated * any(each.cost.estimated for each in standings),
        ),
    ]


def for_a_paper(ranking: Ranking) -> Table:
    """As narrow as one of a paper's two columns."""
    return _table(ranking, ["Entry", "Mean", "Gap"], "", " ".join(_about_the_ranking(ranking)), marks_ties=True)


def headline(ranking: Ranking) -> Table:
    """The few columns that a first page has room for."""
    return _table(ranking, [*_ENTRY, *_MEANS, "Vote"])


def _table(
    ranking: Ranking, headers: Sequence[str], title: str = "", note: str = "", marks_ties: bool = False
) -> Table:
    """A control that no entry has gets no column. With `marks_ties`, a name has the mark that its rank would."""
    cells = [_cells(ranking, each) for each in ranking.standings]
    for row, standing in zip(cells, ranking.standings, strict=True):
        row["Entry"] += f" {TIED}" * (marks_ties and standing.tied)
    unfilled = [name for name in _CONTROLS if all(row[name] == MISSING for row in cells)]
    kept = [name for name in headers if name in cells[0] and name not in unfilled]
    return Table(kept, [[row[name] for name in kept] for row in cells], kept.index("Entry") + 1, title, note)


def rows(ranking: Ranking) -> Iterator[dict[str, Any]]:
    """One for each entry, with scores from 0 to 1."""
    for standing in ranking.standings:
        entry, method, control = standing.entry, standing.entry.method, standing.over_control
        yield {
            "kind": ranking.kind,
            "rank": standing.rank,
            "name": entry.name,
            "retriever": method.retriever,
            "annotator": method.annotator,
            "ceiling": method.ceiling,
            "tasks": standing.scores,
            "partial_credit": ranking.partial_scores(standing),
            "families": ranking.by_family(standing),
            "by_exposure": ranking.by_exposure(standing),
            "mean": standing.mean and asdict(standing.mean),
            "mean_rank": standing.mean_rank,
            "reference": ranking.reference,
            "gap": standing.gap and asdict(standing.gap.gain),
            "tied": standing.tied,
            "vote": standing.vote,
            "one_label": standing.one_label,
            "against_control": control and {"control": control.baseline.facts["control"], **fields.test(control)},
            **_costs(standing),
            "exposure": _exposures(standing),
            "verified": standing.level,
            "declaration": entry.declaration and entry.declaration.model_dump(exclude={"format", "board", "name"}),
        }


def _cells(ranking: Ranking, standing: Standing) -> dict[str, str]:
    gap, control, costs = standing.gap, standing.over_control, _costs(standing)
    counts = sorted(Counter(_exposures(standing).values()).items())
    row = {
        "Rank": MISSING if standing.rank is None else f"{standing.rank}{f' {TIED}' * standing.tied}",
        "Entry": standing.entry.name + " (ceiling)" * standing.entry.method.ceiling,
        "Mean": figures.with_interval(standing.mean) if standing.mean else MISSING,
        "Mean rank": MISSING if standing.mean_rank is None else f"{standing.mean_rank:.1f}",
        "Gap": figures.difference(gap.gain) if gap else MISSING,
        "Holm p": figures.p_value(gap.gain) if gap else MISSING,
        "Vote": MISSING if standing.vote is None else points(standing.vote),
        "Best control": _best_control(standing),
        "Model - control": figures.difference(control.gain) if control else MISSING,
        "Its Holm p": figures.p_value(control.gain) if control else MISSING,
        "One label": MISSING if standing.one_label is None else f"{standing.one_label:.0%}",
        "Demos": figures.demos(costs["demos"]),
        "Prompt tokens": figures.tokens_read(standing.cost),
        "LM tokens": f"{costs['selection_tokens']:,.0f}",
        "Time (ms)": f"{1000 * costs['selection_seconds']:,.1f}",
        "Tasks": ", ".join(name if len(counts) == 1 else f"{count} {name}" for name, count in counts),
        "Verified": standing.level,
    }
    # A task's name has no space, so only a heading of one word can be the same.
    partial = ranking.partial_scores(standing)
    scores = {f"{task} (task)" if task in row else task: _on_a_task(standing, task, partial) for task in ranking.tasks}
    for heading, groups, means in (
        ("All {}", ranking.families, ranking.by_family(standing)),
        ("Mean {}", ranking.exposures, ranking.by_exposure(standing)),
    ):
        scores |= {heading.format(name): points(means[name]) if name in means else MISSING for name in groups}
    return {"Rank": row["Rank"], "Entry": row["Entry"], **scores, **row}


def _on_a_task(standing: Standing, task: str, partial: Mapping[str, float]) -> str:
    if task not in standing.tasks:
        return MISSING
    cell = points(standing.scores[task]) + (SEEN if standing.entry.exposure(task) == "seen" else "")
    return f"{cell} ({points(partial[task])})" if task in partial else cell


def _best_control(standing: Standing) -> str:
    if (control := standing.over_control) is None:
        return MISSING
    return f"{control.baseline.facts['control']} {points(fmean(each.estimate.score for each in control.theirs))}"


def _costs(standing: Standing) -> dict[str, float]:
    """Of one query."""
    return {
        "demos": standing.per_query(lambda result: result.counts.mean_demos * result.task.rows),
        "prompt_tokens": standing.cost.input_tokens,
        "selection_tokens": standing.per_query(lambda each: each.cost.selection_tokens + each.cost.annotation_tokens),
        "selection_seconds": standing.per_query(
            lambda each: each.cost.selection_seconds + each.cost.annotation_seconds
        ),
    }


def _exposures(standing: Standing) -> dict[str, str]:
    return {task: standing.entry.exposure(task) for task in standing.tasks}


def _about_the_ranking(ranking: Ranking) -> Iterator[str]:
    standings = ranking.standings
    yield "Scores are out of 100, with 95% intervals."
    if gaps := [each.gap for each in standings if each.gap]:
        yield f"The gap from {ranking.reference} is paired by row, and p has Holm's correction."
        yield f"{TIED} marks the entries that these rows cannot tell from it."
    yield from interval_caveats([task for each in standings for task in each.tasks.values()], gaps)
    if ranking.exposures:
        yield f"Seen are {', '.join(ranking.exposures['seen'])}: some entry was trained or tuned on their data."
    if any(each.entry.method.ceiling for each in standings):
        yield "A ceiling reads the gold answers, and has no rank."
    if any(each.mean is None for each in standings):
        yield "An entry that lacks a task has no mean and no rank."


def _about_controls(ranking: Ranking) -> Iterator[str]:
    standings = ranking.standings
    if any(each.vote is not None for each in standings):
        yield "Vote is the commonest label among the same demonstrations, with no model."
    if any(each.one_label is not None for each in standings):
        yield "One label is the share of prompts whose demonstrations all have the same."
    controls = {each.over_control.baseline.facts["control"] for each in standings if each.over_control}
    yield from control_caveats(controls - {"vote"})
