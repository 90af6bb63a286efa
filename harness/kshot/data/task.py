"""A task that is ready to run: checked rows, sampled, in one template."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from kshot.data.definition import Definition, Template
from kshot.data.metric import Metric
from kshot.errors import KshotError, log
from kshot.io.hashing import digest, seeded
from kshot.lists import grouped
from kshot.plugin import Demo, Query
from kshot.settings import DataSettings


class Example(NamedTuple):
    """A checked row of either split. `references` starts with the gold answer, as a prompt shows it."""

    text: str
    references: tuple[str, ...]
    choices: tuple[str, ...]
    place: str
    group: str = ""  # rows of one group, such as a customer's, are not independent
    original: str = ""  # the key that a set of near copies shares
    rationale: str = ""

    @property
    def key(self) -> str:
        """Equal for rows that count as one input."""
        return self.original or input_key(self.text, self.choices)


@dataclass(frozen=True, slots=True)
class Row:
    """An evaluation row. Retrievers get its `query` alone."""

    query: Query
    references: tuple[str, ...]
    place: str
    group: str = ""
    original: str = ""

    def answered(self) -> Demo:
        return Demo(self.query.id, self.query.text, self.references[0], self.query.choices)


@dataclass(frozen=True)
class Task:
    definition: Definition
    template_name: str
    source: str  # "builtin", "download", "hub", "local" or "files"
    pool: Sequence[Demo]
    rows: Sequence[Row]
    metrics: Sequence[Metric]
    revision: str | None = None  # the hub's commit that the rows are from
    originals: Mapping[str, str] | None = None  # of the pool's near copies, by id; None if none were looked for
    capped_by_user: bool = False  # its cap on a reply is a limit, and not just the length of an answer

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def template(self) -> Template:
        return self.definition.templates[self.template_name]

    def key(self, row: Query | Demo) -> str:
        return row_key(row, self.definition.kind)

    @cached_property
    def twins(self) -> dict[str, frozenset[int]]:
        """For each query whose input is in the pool too, the positions of those rows and of their near copies."""
        keys, originals = [self.key(demo) for demo in self.pool], self.originals or {}
        sets = grouped(range(len(keys)), lambda position: originals.get(self.pool[position].id, keys[position]))
        own_rows = {keys[position]: members for members in map(frozenset, sets.values()) for position in members}
        return {row.query.id: own_rows[key] for row in self.rows if (key := self.key(row.query)) in own_rows}

    @cached_property
    def units(self) -> dict[str, int]:
        """For each query, its unit of the statistics. Rows with one input or of one group are not independent."""
        keys = [row.original or self.key(row.query) for row in self.rows]
        numbers = units(keys, [row.group for row in self.rows])
        return {row.query.id: number for row, number in zip(self.rows, numbers, strict=True)}


def units(keys: Sequence[str], groups: Sequence[str] = ()) -> list[int]:
    """For each row, the position of the first that a chain of equal keys and equal groups links it to."""
    return components(len(keys), chain(equal_pairs(keys), equal_pairs(groups)))


def equal_pairs(values: Iterable[Hashable]) -> Iterator[tuple[int, int]]:
    """The position of each value that is not empty, with that of the first which equals it."""
    first: dict[Hashable, int] = {}
    for position, value in enumerate(values):
        if value and first.setdefault(value, position) != position:
            yield position, first[value]


def components(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """For each of `count` positions, the first that a chain of links joins it to."""
    leader = list(range(count))

    def find(position: int) -> int:
        while leader[position] != position:
            leader[position] = position = leader[leader[position]]
        return position

    for link in links:
        low, high = sorted(map(find, link))
        leader[high] = low
    return [find(position) for position in range(count)]


def row_key(row: Query | Demo, kind: str) -> str:
    """Equal for rows of any two tasks that ask the same. Options are part of a question, but labels are not."""
    return input_key(row.text, row.choices if kind == "multiple-choice" else ())


def input_key(text: str, choices: Sequence[str] = ()) -> str:
    """Equal for two rows that ask the same thing, whatever their case, spacing or order of options."""
    return "\n".join("".join(part.casefold().split()) for part in (text, *sorted(choices)))


def sample(
    train: Sequence[Example], test: Sequence[Example], settings: DataSettings
) -> tuple[list[Demo], list[Row], dict[str, str]]:
    """The pool, the evaluation rows and the pool's originals: fixed samples, a smaller one always within a larger.

    Files are often sorted by label, so neither a query's id nor its place in the list tells its place in the file.
    """
    if not train or not test:
        raise KshotError(f"The {'evaluation set' if train else 'pool'} has no rows. Give data with at least one.")
    pooled = {row.group for row in train if row.group}
    if shared := [row for row in test if row.group in pooled]:
        log.warning(
            f"{len(shared):,} of {len(test):,} evaluation rows are of a group that is in the pool too, which can "
            f"flatter retrieval. The first is {shared[0].place}. Give one file, and kshot splits it by group."
        )
    pool = [
        Demo(
            f"pool-{index + 1}",
            train[index].text,
            train[index].references[0],
            train[index].choices,
            train[index].rationale,
        )
        for index in sorted(_shuffled(len(train), "pool")[: settings.pool_size])
    ]
    rows = [
        Row(Query(f"query-{number}", row.text, row.choices), row.references, row.place, row.group, row.original)
        for number, row in enumerate((test[index] for index in _shuffled(len(test), "rows")[: settings.limit]), 1)
    ]
    return pool, rows, {f"pool-{number}": row.original for number, row in enumerate(train, 1) if row.original}


def _shuffled(count: int, purpose: str) -> list[int]:
    # Of Random's methods, only random() is promised to give the same numbers in every Python version.
    random = seeded("sample", purpose)
    return sorted(range(count), key=lambda _: random.random())


def held_out_share(rows: int) -> float:
    """How much of data without an official split is for evaluation: a fifth, up to about 3,000 inputs."""
    return min(0.2, 3000 / max(rows, 1))


def split(examples: Sequence[Example], test_share: float, seed: int = 0) -> tuple[list[Example], list[Example]]:
    """Divide rows that have no official split into (train, test), with no input and no group on both sides."""
    keys = [example.key for example in examples]
    numbers = units(keys, [example.group for example in examples])
    inputs = defaultdict(set)
    for number, key in zip(numbers, keys, strict=True):
        inputs[number].add(key)
    shuffled = sorted(inputs, key=lambda number: digest("split", seed, min(inputs[number])))
    held_out, room = set(), max(1, round(len(set(keys)) * test_share))
    for number in shuffled:
        if len(inputs[number]) <= room:
            held_out.add(number)
            room -= len(inputs[number])
    held_out = held_out or set(sorted(shuffled, key=lambda number: len(inputs[number]))[:1])
    train = [example for example, number in zip(examples, numbers, strict=True) if number not in held_out]
    test = [example for example, number in zip(examples, numbers, strict=True) if number in held_out]
    return train, test
