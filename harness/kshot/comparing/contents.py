"""A comparison's page, on which the old run is A and the new one is B."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kshot.comparing.changes import Changes, details, heading
from kshot.comparing.pairing import Pair
from kshot.page.document import Contents, Section
from kshot.reporting.blocks import Mark, Panel
from kshot.results.comparison import Performance
from kshot.results.records import Record


def contents(changes: Changes) -> Contents:
    verdicts = [changes.verdict(pair, gain) for pair, gain in changes.pairs]
    if len(verdicts) == 1:
        verdicts = re.split(r"(?<=\.) ", verdicts[0], maxsplit=1)  # its first sentence is the headline
    else:
        named = zip(changes.pairs, verdicts, strict=True)
        verdicts = [f"{pair.new.task}, {pair.new.name}: {verdict}" for (pair, _), verdict in named]
        verdicts.insert(
            0, f"{len(changes.pairs)} comparisons" + ("." if changes.passed else ", and a drop among them.")
        )
    return Contents(
        "Comparison",
        ", ".join(dict.fromkeys(pair.new.task for pair, _ in changes.pairs)),
        verdicts,
        sections=[Section(heading(pair), list(details(pair, gain)), [_panel(pair)]) for pair, gain in changes.pairs],
        performances=[side for pair, _ in changes.pairs for side in _sides(pair)],
        one_pool=False,
    )


def _panel(pair: Pair) -> Panel:
    marks = [Mark("old", pair.old.estimate), Mark("new", pair.new.estimate)]
    return Panel(pair.new.metric, "with 95% intervals", {"": marks})


def _sides(pair: Pair) -> list[Performance]:
    """Both go by the new run's task and, if labels have come or gone, have those of both."""
    old, new = pair.old.whole[0].texts[0].labels, pair.new.whole[0].texts[0].labels
    changed = pair.new.result.task.kind == "classification" and old != new and set(old) & set(new)
    labels = list(dict.fromkeys([*new, *old])) if changed else None
    return [
        replace(side, cell=cell, records=[_aligned(record, pair.new.task, labels) for record in side.whole])
        for cell, side in (("old", pair.old), ("new", pair.new))
    ]


def _aligned(record: Record, task: str, labels: Sequence[str] | None) -> Record:
    result = record.result.model_copy(update={"task": record.result.task.model_copy(update={"name": task})})
    if labels is None:
        return replace(record, result=result)
    samples = []
    for sample, text in zip(record.samples, record.texts, strict=True):
        choice = None if sample.choice is None else labels.index(text.labels[sample.choice])
        samples.append(sample.model_copy(update={"choice": choice, "logprobs": [], "choice_tokens": []}))
    texts = [text.model_copy(update={"labels": list(labels), "prompts": text.prompts[:1]}) for text in record.texts]
    return replace(record, result=result, samples=samples, texts=texts)
