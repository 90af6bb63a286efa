"""What changed between two runs, what that gained, and whether a drop is clear."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from kshot.comparing.pairing import Pair, changes
from kshot.models.meter import amount
from kshot.reporting import figures
from kshot.reporting.blocks import Block, Table, Words, shortened
from kshot.reporting.document import Document
from kshot.results.comparison import Performance, compared
from kshot.stats.intervals import TIE
from kshot.stats.statistics import Difference

_MOST_SHOWN = 10


class Changes(Document):
    """What `kshot.compare` returns. Print it for the tables; `to_dict()` is what `kshot compare --json` prints."""

    def __init__(self, found: Sequence[Pair], max_drop: float | None) -> None:
        (comparisons,) = compared([(pair.new, pair.old) for pair in found])
        self.pairs = list(zip(found, (comparison.gain for comparison in comparisons), strict=True))
        self._max_drop = max_drop

    @property
    def passed(self) -> bool:
        return all(self._gate(gain) != "failed" for _, gain in self.pairs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "max_drop": self._max_drop,
            "comparisons": [self._fields(*pair) for pair in self.pairs],
        }

    def blocks(self) -> Iterator[Block]:
        for pair, gain in self.pairs:
            yield Words(heading(pair), "bold")
            yield from details(pair, gain)
            yield Words(self.verdict(pair, gain) + "\n", "bold")

    def _gate(self, gain: Difference) -> str | None:
        if self._max_drop is None:
            return None
        least = -self._max_drop / 100 - TIE
        if gain.difference < least and gain.significant:
            return "failed"
        return "unclear" if gain.withheld or gain.low < least else "passed"

    def verdict(self, pair: Pair, gain: Difference) -> str:
        size, gate, rows = figures.points(abs(gain.difference)), self._gate(gain), len(pair.marks)
        if gain.significant:
            found = f"The new run is {size} points {'better' if gain.difference > 0 else 'worse'}."
        else:
            found = f"These rows show no clear difference{f', since {gain.withheld}' if gain.withheld else ''}."
        if gate == "unclear":
            worst = "" if gain.withheld else f": it may be {figures.points(-gain.low)} points"
            return f"{found} {rows:,} rows are too few to rule out a drop of more than {self._max_drop:g}{worst}."
        limit = "" if self._max_drop is None else f"--max-drop {self._max_drop:g}"
        return (
            found
            + {None: "", "passed": f" A drop beyond {limit} is ruled out.", "failed": f" That fails {limit}."}[gate]
        )

    def _fields(self, pair: Pair, gain: Difference) -> dict[str, Any]:
        old, new = ({**asdict(side.estimate), "query_cost": asdict(side.cost)} for side in (pair.old, pair.new))
        return {
            **{"task": pair.new.task, "retriever": pair.new.retriever, "metric": pair.new.metric},
            **{
                "rows": len(pair.new.scores.units),
                "relabelled": _relabelled(pair),
                "old": old,
                "new": new,
                **asdict(gain),
            },
            "gate": self._gate(gain),
            "changes": [change._asdict() for change in changes(pair.old.result, pair.new.result)],
            "worse_labels": _worse_labels(pair),
            "worse_rows": _moved_rows(pair, -1),
        }


def heading(pair: Pair) -> str:
    return f"{pair.new.task}, {pair.new.name}: {len(pair.marks):,} rows that both runs have"


def details(pair: Pair, gain: Difference) -> Iterator[Block]:
    shared, (old_rows, new_rows) = len(pair.marks), pair.rows
    if shared < max(pair.rows):
        yield Words(f"Left out: {old_rows - shared:,} rows of the old run, and {new_rows - shared:,} of the new.")
    if relabelled := _relabelled(pair):
        yield Words(f"{relabelled:,} row(s) have another gold answer now. Each run is scored by its own.")
    changed = [
        {"what differs": what, "old": _shown(old), "new": _shown(new)}
        for what, old, new in changes(pair.old.result, pair.new.result)
    ]
    yield Table.of(changed, None) if changed else Words("No setting differs between them.")
    test = {"gain": figures.difference(gain), "p": figures.p_value(gain)}
    yield Table.of([{"run": "old", **_cells(pair.old)}, {"run": "new", **_cells(pair.new), **test}])
    if labels := _worse_labels(pair)[:_MOST_SHOWN]:
        cells = [{name: str(value) for name, value in label.items()} for label in labels]
        yield Table.of(cells, 1, "Labels with fewer rows right")
    worse, better = _moved_rows(pair, -1), _moved_rows(pair, 1)
    if worse:
        rows = [
            {name: shortened(" ".join(row[name].split())) for name in ("input", "gold", "old", "new")}
            for row in worse[:_MOST_SHOWN]
        ]
        yield Table.of(rows, None, "Rows that got worse", "--json has them all." if len(worse) > len(rows) else "")
    yield Words(f"{len(worse):,} row(s) got worse, and {len(better):,} better.")


def _cells(side: Performance) -> dict[str, str]:
    cost = side.cost
    cells = {
        side.metric: figures.with_interval(side.estimate),
        "tokens": f"{cost.input_tokens + (cost.output_tokens or 0):,.0f}",
    }
    return cells | ({} if cost.per_1000_queries is None else {"1,000 queries": amount(cost.per_1000_queries)})


def _shown(value: object) -> str:
    text = " ".join(str(value).split())
    return "none" if value is None else text[:12] if re.fullmatch(r"[0-9a-f]{16,}", text) else shortened(text)


def _relabelled(pair: Pair) -> int:
    """Labels are compared by their words only if both runs have the same ones, which another template may not."""
    texts = zip(pair.old.whole[0].texts, pair.new.whole[0].texts, strict=True)
    same_words = pair.old.result.task.template == pair.new.result.task.template
    return sum(old.references != new.references for old, new in texts) if same_words else 0


def _moved_rows(pair: Pair, sign: int) -> list[dict[str, str]]:
    """Those that got better or, with a `sign` of -1, worse, the furthest first. They are as under the first seed."""
    old, new = pair.old.whole[0], pair.new.whole[0]
    moves = [sign * (after - before) for before, after in pair.marks]
    return [
        {
            "place": new.texts[row].place,
            "input": new.texts[row].input,
            "gold": new.texts[row].references[0],
            "old": old.samples[row].prediction(old.texts[row].labels),
            "new": new.samples[row].prediction(new.texts[row].labels),
        }
        for row in sorted(range(len(moves)), key=lambda row: -moves[row])
        if moves[row] > TIE
    ]


def _worse_labels(pair: Pair) -> list[dict[str, Any]]:
    if pair.new.result.task.kind != "classification":
        return []
    golds = [text.references[0] for text in pair.new.whole[0].texts]
    old = Counter(gold for gold, (before, _) in zip(golds, pair.marks, strict=True) if before == 1)
    new = Counter(gold for gold, (_, after) in zip(golds, pair.marks, strict=True) if after == 1)
    return [
        {"label": label, "rows": golds.count(label), "old": old[label], "new": new[label]}
        for label, _ in (old - new).most_common()
    ]
