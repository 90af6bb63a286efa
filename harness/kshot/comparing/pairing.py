"""Finds the results of two runs that belong together, the rows that they share, and what differs between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from kshot.data.task import input_key
from kshot.errors import KshotError, unknown
from kshot.inspection import stored
from kshot.inspection.answers import marks
from kshot.lists import numbered
from kshot.results import storage
from kshot.results.comparison import Performance, together
from kshot.results.records import Record, Result, Text
from kshot.results.restore import stored_performance

_NOT_SETTINGS = {"rows", "rows_hash", "near_copies", "family", "corpus", "kind", "folds", "share_asked", "version"}
_NOT_KEPT_FOR_A_SELECTOR = {
    *("revision", "dtype", "decoding", "reading", "request", "answered_by", "label_descriptions", "budget"),
    *("encoders", "cross_encoders", "classifier_encoder", "checkpoints", "annotation"),
}
_SAID_AS = {"pool_hash": "the pool's rows", "definition_hash": "the task's labels or template"}


@dataclass(frozen=True)
class Pair:
    """Both have the same rows, in one order. `rows` counts those that each run had."""

    old: Performance
    new: Performance
    rows: tuple[int, int]

    @cached_property
    def marks(self) -> list[tuple[float, float]]:
        """Each row's old and new score, under the first seed."""
        return list(zip(marks(self.old.whole[0]), marks(self.new.whole[0]), strict=True))


class Change(NamedTuple):
    what: str
    old: Any
    new: Any


def pairs(old: Path, new: Path, retriever: str | None, metric: str | None, trust_code: bool) -> list[Pair]:
    """One for each task and retriever that both runs have. Two single results are a pair whatever their names."""
    olds, news = (_results(folder, retriever, trust_code) for folder in (old, new))
    found = []
    for theirs in news:
        same_task = [ours for ours in olds if ours.task == theirs.task] or (olds if len(olds) == len(news) == 1 else [])
        alone = len(same_task) == 1 and sum(other.task == theirs.task for other in news) == 1
        matches = (
            same_task
            if alone
            else [ours for ours in same_task if (ours.retriever, ours.cell) == (theirs.retriever, theirs.cell)]
        )
        found += [_on_shared_rows(ours, theirs, metric, trust_code) for ours in matches[:1]]
    if not found:
        names = ["; ".join(f"{result.task}, {result.name}" for result in side) for side in (olds, news)]
        raise KshotError(f"{old} has {names[0]}, and {new} has {names[1]}. Give the folder of one record of each.")
    return found


def changes(old: Result, new: Result) -> Iterator[Change]:
    """In all that decides the answers, as far as both records tell it."""
    ours, theirs = _settings(old), _settings(new)
    if (old.selector is None) != (new.selector is None):
        ours, theirs = _as_for_a_selector(ours), _as_for_a_selector(theirs)
    for name in dict.fromkeys([*ours, *theirs]):
        if ours.get(name) != theirs.get(name):
            yield Change(_SAID_AS.get(name, name), ours.get(name), theirs.get(name))


def _results(folder: Path, retriever: str | None, trust_code: bool) -> list[Performance]:
    if (folder / storage.TUNING).is_file():
        raise KshotError(
            f"{folder} is a tuning, whose records are those of its finalists. To compare what it ships, make a run of "
            f"that: kshot run --selector {folder / 'selector'} --eval FILE."
        )
    results = stored.performances(folder, trust_code)
    if retriever is None or len(results) == 1:
        return results
    if not (kept := [result for result in results if result.retriever == retriever]):
        raise unknown(f"retriever of {folder}", retriever, {result.retriever for result in results})
    return kept


def _on_shared_rows(old: Performance, new: Performance, metric: str | None, trust_code: bool) -> Pair:
    """A row is known by its input or, where the template has changed all inputs, by its place in the data."""
    sides = old.whole[0].texts, new.whole[0].texts
    asks = _question if new.result.task.kind == "multiple-choice" else _input
    for key in (asks, _place) if old.result.task.source == new.result.task.source != "files" else (asks,):
        ours, theirs = ({name: row for row, name in enumerate(numbered(map(key, texts)))} for texts in sides)
        if shared := [name for name in theirs if name in ours]:
            break
    else:
        raise KshotError(f"The two runs of {new.task} have no row in common. Run both on the same --eval file.")
    metric = metric or new.metric
    old, new = (
        together(
            [
                stored_performance(_part(record, [rows[name] for name in shared], metric), [metric], trust_code)
                for record in side.whole
            ]
        )
        for side, rows in ((old, ours), (new, theirs))
    )
    same_units = replace(old, metrics={metric: replace(old.scores, units=new.scores.units)})
    return Pair(same_units, new, (len(sides[0]), len(sides[1])))


def _input(text: Text) -> str:
    return input_key(text.input)


def _question(text: Text) -> str:
    return input_key(text.input, text.labels)


def _place(text: Text) -> str:
    return text.place


def _part(record: Record, rows: Sequence[int], metric: str) -> Record:
    """With `metric` as its first. A built-in one can be computed for a record that was not scored by it."""
    result = record.result.model_copy(update={"metrics": {metric: 0} | record.result.metrics})
    return replace(
        record, result=result, samples=[record.samples[row] for row in rows], texts=[record.texts[row] for row in rows]
    )


def _settings(result: Result) -> dict[str, Any]:
    parts = (
        result.task.model_dump(exclude={"revision"}),
        result.protocol.model_dump(),
        result.method.model_dump(exclude={"options"}),
    )
    found = {
        name: value
        for part in (*parts, result.selector.model_dump() if result.selector else {})
        for name, value in part.items()
    }
    found |= {f"option {name}": value for name, value in result.method.options.items()} | {"seed": result.seed}
    return {name: value for name, value in found.items() if name not in _NOT_SETTINGS}


def _as_for_a_selector(settings: dict[str, Any]) -> dict[str, Any]:
    """Its run tells only whether there was a chat template, and not which."""
    kept = {name: value for name, value in settings.items() if name not in _NOT_KEPT_FOR_A_SELECTOR}
    return kept | {"chat_template": bool(settings["chat_template"])}
