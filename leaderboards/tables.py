"""A ranking as a table for people, and as rows for programs."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict
from statistics import fmean
from typing import Any

from kshot.leaderboards.standings import Ranking, Standing
from kshot.reporting import fields, figures
from kshot.reporting.blocks import Table
from kshot.reporting.figures import MISSING, control_caveats, interval_caveats, points

SEEN, TIED = "†", "≈"
ABOUT_THE_ENTRY = ("LM tokens", "Time (ms)", "Tasks", "Verified")
_HEADLINE = ("Rank", "Entry", "Mean seen", "Mean unseen", "Mean", "Vote")


def table(ranking: Ranking, without: Collection[str] = ()) -> Table:
    """`without` has the headers of columns to leave out."""
    standings, left_out = ranking.standings, set(without)
    if all(each.vote is None for each in standings):
        left_out.add("Vote")
    if all(each.one_label is None for each in standings):
        left_out.add("One label")
    if not any(each.over_control for each in standings):
        left_out |= {"Best control", "Model - control", "Its Holm p"}
    if not any(each.entry.declaration for each in standings):
        left_out.add("Verified")
    rows = [{name: cell for name, cell in _cells(ranking, each).items() if name not in left_out} for each in standings]
    return Table.of(rows, 2, ranking.kind.capitalize(), " ".join(_legend(ranking)))


def headline(ranking: Ranking) -> Table:
    """The few columns that a first page has room for."""
    whole = table(ranking)
    kept = [at for at, name in enumerate(whole.headers) if name in _HEADLINE]
    return Table([whole.headers[at] for at in kept], [[row[at] for at in kept] for row in whole.rows], 2)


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
    exposures = _exposures(standing)
    counts = sorted(Counter(exposures.values()).items())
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
    scores = {
        task + " (task)" * (task in row): (
            points(standing.scores[task]) + SEEN * (exposures[task] == "seen") if task in exposures else MISSING
        )
        for task in ranking.tasks
    }
    for heading, groups, means in (
        ("All {}", ranking.families, ranking.by_family(standing)),
        ("Mean {}", ranking.exposures, ranking.by_exposure(standing)),
    ):
        scores |= {heading.format(name): points(means[name]) if name in means else MISSING for name in groups}
    return {"Rank": row["Rank"], "Entry": row["Entry"], **scores, **row}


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


def _legend(ranking: Ranking) -> Iterator[str]:
    standings = ranking.standings
    gaps, controls = ([each for one in standings if (each := getattr(one, name))] for name in ("gap", "over_control"))
    yield "Scores are out of 100, with 95% intervals."
    if gaps:
        yield f"The gap from {ranking.reference} is paired by row, and p has Holm's correction."
        yield f"{TIED} marks the entries that these rows cannot tell from it."
    yield from interval_caveats([task for each in standings for task in each.tasks.values()], gaps)
    if any("seen" in _exposures(each).values() for each in standings):
        yield f"{SEEN} marks a task that the entry was trained or tuned on."
    if ranking.exposures:
        yield f"Seen are {', '.join(ranking.exposures['seen'])}: some entry was trained or tuned on their data."
    if any(each.vote is not None for each in standings):
        yield "Vote is the commonest label among the same demonstrations, with no model."
    if any(each.one_label is not None for each in standings):
        yield "One label is the share of prompts whose demonstrations all have the same."
    yield from control_caveats({each.baseline.facts["control"] for each in controls} - {"vote"})
    if any(each.cost.estimated for each in standings):
        yield "~ marks a high estimate, where the server did not count its tokens."
    if any(each.entry.method.ceiling for each in standings):
        yield "A ceiling reads the gold answers, and has no rank."
    if any(each.mean is None for each in standings):
        yield "An entry that lacks a task has no mean and no rank."
