"""The rows that a trainer gets: the pools of tasks without their evaluation inputs, or a file of records."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kshot.checkpoints.manifest import TrainingData
from kshot.data.sources import HubSource
from kshot.data.task import Task, input_key
from kshot.errors import KshotError, log
from kshot.io.frame import Frame, fold
from kshot.io.hashing import digest, seeded
from kshot.io.read import read_table
from kshot.loading.hub import read_hub
from kshot.plugin import Corpus, Documents, TrainingSettings, TrainingTask

T = TypeVar("T")

_PUNCTUATION = re.compile(r"\W")
_FEWEST_ROWS = 3  # a query, and two candidates to tell apart
HOTPOTQA = "hotpotqa"
_ON_THE_HUB = HubSource(id="hotpotqa/hotpot_qa", config="distractor")


class Provenance(NamedTuple):
    """What a checkpoint says of one task or file. `keys` are those of its training and development inputs."""

    facts: TrainingData
    keys: list[str]


def training_tasks(
    tasks: Sequence[Task], settings: TrainingSettings, kept_out: Sequence[Task] = (), source: str | None = None
) -> tuple[list[TrainingTask], list[Provenance]]:
    """Tasks can share sentences, so a row is left out if any of these, or of `kept_out`, evaluates on its input.

    `kept_out` brings in other copies of the data sets, each tokenised in its own way. Punctuation is then ignored too.
    `source` says where the rows are from, in place of each task's own.
    """
    alike: Callable[[str], str] = partial(_PUNCTUATION.sub, "") if kept_out else str
    evaluated = {alike(task.key(row.query)) for task in (*tasks, *kept_out) for row in task.rows}
    given, sources = [], []
    for task in tasks:
        kept = [(key, demo) for demo in task.pool if alike(key := task.key(demo)) not in evaluated]
        if left_out := len(task.pool) - len(kept):
            log.info("%s: %s rows are left out of training, as evaluation rows have their inputs.", task.name, left_out)
        train, dev = divide(kept, settings)
        if len(train) < _FEWEST_ROWS:
            raise KshotError(
                f"{task.name} has {len(train)} rows to train on, apart from those for evaluation and development. "
                f"Give it at least {_FEWEST_ROWS}, whose inputs are not among the evaluation rows."
            )
        definition, rows = task.definition, [*train, *dev]
        given.append(TrainingTask(task.name, definition.kind, definition.instruction, train, dev))
        facts = TrainingData(
            name=task.name,
            source=source or task.source,
            rows=len(train),
            hash=digest([(demo.text, demo.target, demo.choices) for demo in rows]),
            family=definition.family,
            corpus=definition.corpus,
        )
        sources.append(Provenance(facts, [task.key(row) for row in rows]))
    return given, sources


def fixed_sample(rows: Sequence[T], count: int) -> list[T]:
    random = seeded("training rows")
    return sorted(rows, key=lambda _: random.random())[:count]


def divide(keyed: Sequence[tuple[str, T]], settings: TrainingSettings) -> tuple[list[T], list[T]]:
    """Fixed samples for training and development, with no key on both sides."""
    sample = fixed_sample(keyed, settings.rows)
    held_out = {key for key, _ in sample[: min(settings.dev_rows, len(sample) // 5)]}
    return [row for key, row in sample if key not in held_out], [row for key, row in sample if key in held_out]


def load_corpus(source: str, dev_source: str | None, settings: TrainingSettings) -> tuple[Corpus, list[Provenance]]:
    """`source` is a file, or "hotpotqa" for the hub's training split. `dev_source` replaces the cut from it."""
    table = _table(source)
    keyed = [(input_key(record.query), record) for record in read_documents(table)]
    if dev_source is None:
        train, dev = divide(keyed, settings)
    else:
        others = read_documents(_table(dev_source))
        held_out, dev = {input_key(record.query) for record in others}, fixed_sample(others, settings.dev_rows)
        kept = [record for key, record in keyed if key not in held_out]
        if len(kept) < len(keyed):
            log.info(
                "%d records are left out of training, as %s has their queries.", len(keyed) - len(kept), dev_source
            )
        train = fixed_sample(kept, settings.rows)
    if not train:
        raise KshotError(
            f"{source} has no record left to train on. Give queries that are not held out for development."
        )
    corpus = HOTPOTQA if _is_hotpotqa(table) else None
    origin = "hub" if source == HOTPOTQA else "files"
    facts = TrainingData(
        name=corpus or Path(source).name, source=origin, rows=len(train), hash=digest(train, dev), corpus=corpus
    )
    return Corpus(train, dev), [Provenance(facts, [input_key(record.query) for record in (*train, *dev)])]


def read_documents(table: Frame) -> list[Documents]:
    if not table.rows:
        raise KshotError(f"{table.name} has no records. Add at least one.")
    if not _is_hotpotqa(table):
        return [_record(table, index) for index in range(len(table.rows))]
    records = [_from_hotpotqa(table, index) for index in range(len(table.rows))]
    usable = [record for record in records if record.positives and record.negatives]
    if not usable:
        raise KshotError(f"No question of {table.name} has both supporting and other sentences. Check its sent_id.")
    if lacking := len(records) - len(usable):
        log.warning("%s: %d questions lack supporting or other sentences, and are left out.", table.name, lacking)
    return usable


def _table(source: str) -> Frame:
    return read_hub(_ON_THE_HUB, "train") if source == HOTPOTQA else read_table(Path(source).expanduser())


def _is_hotpotqa(table: Frame) -> bool:
    return {"question", "context", "supporting_facts"} <= set(map(fold, table.columns))


def _record(table: Frame, index: int) -> Documents:
    def texts(name: str) -> tuple[str, ...]:
        value = _cell(table, index, name)
        values = [value] if isinstance(value, str) else [] if value is None else value
        if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
            raise KshotError(f"{table.place(index)}: `{name}` is {value!r:.40}. Give a list of texts.")
        kept = tuple(each.strip() for each in values if each.strip() or name == "paraphrases")  # those go by position
        return kept if any(kept) else ()

    query = table.rows[index].get(table.column("query"))
    if not isinstance(query, str) or not query.strip():
        raise KshotError(f"{table.place(index)}: the record's query is {query!r:.40}. Give a text, or remove it.")
    paraphrases = texts("paraphrases") if "paraphrases" in map(fold, table.columns) else ()
    record = Documents(query.strip(), texts("positives"), texts("negatives"), paraphrases)
    for name, given in (("positives", record.positives), ("negatives", record.negatives)):
        if not given:
            raise KshotError(f"{table.place(index)}: the record has no {name}. Add at least one, or remove it.")
    return record


def _from_hotpotqa(table: Frame, index: int) -> Documents:
    """Each sentence is a document. Supporting facts that point at no sentence are ignored."""
    try:
        facts = set(_pairs(_cell(table, index, "supporting_facts"), "sent_id"))
        sentences = [
            (sentence.strip(), (title, number) in facts)
            for title, paragraph in _pairs(_cell(table, index, "context"), "sentences")
            for number, sentence in enumerate(paragraph)
            if sentence.strip()
        ]
        question = table.rows[index][table.column("question")].strip()
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise KshotError(
            f"{table.place(index)} is not in HotpotQA's form. It needs a question, context (title, sentences) and "
            "supporting_facts (title, sent_id)."
        ) from error
    positives = tuple(dict.fromkeys(text for text, supports in sentences if supports))
    return Documents(question, positives, tuple(dict.fromkeys(text for text, _ in sentences if text not in positives)))


def _pairs(value: Any, second: str) -> list[tuple[Any, Any]]:
    """The hub's copy has two parallel lists; the authors' files have a list of pairs."""
    pairs = zip(value["title"], value[second], strict=True) if isinstance(value, Mapping) else value
    return [(title, other) for title, other in pairs]


def _cell(table: Frame, index: int, name: str) -> Any:
    """A spreadsheet holds a list as JSON."""
    value = table.rows[index].get(table.column(name))
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(value)
    return value
