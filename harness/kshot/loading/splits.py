"""Divides a user's one file into the pool and the evaluation rows, so that the score is not flattered."""

from collections import Counter
from collections.abc import Mapping, Sequence

from kshot.data.files import Files
from kshot.data.own_answers import notes_among_labels
from kshot.data.task import Example, held_out_share, input_key, split, units
from kshot.errors import KshotError, log
from kshot.loading.copies import with_originals

Split = tuple[list[Example], list[Example]]

_LARGEST_CHAIN = 0.1  # of the rows
_REPEATS_TO_WARN_OF = 0.1  # of the evaluation rows


def by_chance(files: Files, rows: Sequence[Example]) -> Split:
    """No input, no set of near copies and no group is on both sides."""
    share = held_out_share(len(rows))
    if _are_chained(rows):
        named = [row._replace(original=input_key(row.group) or row.key) for row in rows]
        held_out = {row.place for row in split(named, share, files.split_seed)[1]}
        train, test = _apart(files, rows, held_out)
    else:
        train, test = split(rows, share, files.split_seed)
    if not train:
        one = f"{files.group!r}, counting those that share an input as one" if files.group else "input"
        raise KshotError(f"{files.pool} has only one {one}, so it cannot be split. Add rows, or give `--eval`.")
    groups = f" in {len({row.group or row.place for row in test}):,} group(s) of their own" if files.group else ""
    _say(files, train, test, f"{groups} (`--split-seed {files.split_seed}`)")
    return train, test


def by_time(files: Files, rows: Sequence[Example], moments: Mapping[str, float]) -> Split:
    """Every evaluation row is later than every pool row. `moments` are by place."""
    wanted = max(1, round(len(rows) * held_out_share(len(rows))))
    ordered = sorted(moments[row.place] for row in rows)
    starts = [at for at in range(1, len(ordered)) if ordered[at - 1] < ordered[at]]
    if not starts:
        raise KshotError(f"All rows of {files.pool} have the same {files.time!r}, so none is later. Check `--time`.")
    start = ordered[min(starts, key=lambda at: abs(len(rows) - at - wanted))]
    train, test = _apart(files, rows, {row.place for row in rows if moments[row.place] >= start})
    first = min(test, key=lambda row: moments[row.place])
    _say(files, train, test, f", the latest by {files.time!r}, of which the earliest is {first.place}")
    return train, test


def warn_of_repeated_answers(files: Files, train: Sequence[Example], test: Sequence[Example]) -> None:
    """Where several texts were written for each record, copying a demonstration's answer scores well."""
    pooled = {input_key(row.references[0]) for row in train}
    repeats = [row for row in test if input_key(row.references[0]) in pooled]
    if len(repeats) >= max(2, _REPEATS_TO_WARN_OF * len(test)) and not notes_among_labels([*train, *test]):
        log.warning(
            f"{len(repeats):,} of {len(test):,} evaluation rows have an answer that is in the pool too, so a model can "
            f"score by copying. The first is {repeats[0].place}. If new inputs will need new answers, keep related "
            f"rows on one side with `--group COLUMN`, which may be the answer's own, {files.target!r}."
        )


def _are_chained(rows: Sequence[Example]) -> bool:
    """Whether inputs that many groups have, such as "thanks", tie up so many rows that the rest is no fair sample."""
    numbers = units([row.key for row in rows], [row.group for row in rows])
    largest, size = Counter(numbers).most_common(1)[0]
    groups = {row.group for row, number in zip(rows, numbers, strict=True) if number == largest}
    return len(groups) > 2 and size > _LARGEST_CHAIN * len(rows)


def _apart(files: Files, rows: Sequence[Example], held_out: set[str]) -> Split:
    """The rows at the places `held_out` are evaluated, unless the pool has their input or their group."""
    train, held = [row for row in rows if row.place not in held_out], [row for row in rows if row.place in held_out]
    inputs, groups = {row.key for row in train}, {row.group for row in train if row.group}
    test = [row for row in held if row.key not in inputs and row.group not in groups]
    shared = f"input or its {files.group!r}" if files.group and files.time else "input"
    if not test:
        remedy = "Leave out `--time` or `--group`, or give `--eval`."
        raise KshotError(f"No row of {files.pool} is left to evaluate: the pool has each one's {shared}. {remedy}")
    if len(test) < len(held):
        log.warning(f"{len(held) - len(test):,} row(s) are not evaluated, since the pool has each one's {shared}.")
    return train, test


def _say(files: Files, train: Sequence[Example], test: Sequence[Example], how: str) -> None:
    log.info(
        f"Split {files.pool} into {len(train):,} pool rows and {len(test):,} evaluation rows{how}. "
        "`--eval` gives evaluation rows of your own."
    )


def as_given(train: Sequence[Example], test: Sequence[Example]) -> Split:
    """The user's own split, with its near copies marked. It is kept, since it may be how new inputs really come."""
    rows = with_originals([*train, *test])
    train, test = rows[: len(train)], rows[len(train) :]
    pooled, inputs = {row.key for row in train}, {input_key(row.text) for row in train}
    if copies := [row for row in test if row.key in pooled and input_key(row.text) not in inputs]:
        log.warning(
            f"{len(copies):,} of {len(test):,} evaluation rows have a near copy in the pool, which can flatter "
            f"retrieval. The first is {copies[0].place}. Give one file, and kshot keeps near copies on one side."
        )
    return train, test
