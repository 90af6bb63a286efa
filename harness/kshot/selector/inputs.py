"""Reads what an application passes as the run read it: inputs, rows for the pool, and a model's replies."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from numbers import Number
from typing import Any

from kshot.data import cells
from kshot.data.answers import labels_in, read_json, read_number, read_set, show_json, show_set
from kshot.data.pattern import fill, literals
from kshot.data.shapes import aligned, conversation_in
from kshot.errors import KshotError
from kshot.io.calls import calls_in, show_calls, tagged, tools_in
from kshot.io.frame import fold
from kshot.io.hashing import digest
from kshot.io.turns import Turn, transcript
from kshot.plugin import Demo, Query
from kshot.prompting.reader import Reader, rule_for
from kshot.selection.retrieval import as_list
from kshot.selector.recipe import Columns, Recipe

Input = str | Sequence[Mapping[str, Any]] | Mapping[str, Any] | Query
"""A text, a conversation's messages, a row's cells by column, or a Query, which is taken as it is."""

Labelled = tuple[Input, object] | Demo
ROWS, TEXTS = "rows, such as [(text, target)]", "inputs, such as [text]"


def queries(recipe: Recipe, inputs: Sequence[object]) -> list[Query]:
    found = [query(recipe, given) for given in inputs]
    by_id = {asked.id: asked for asked in found}
    if clash := next((asked.id for asked in found if by_id[asked.id] != asked), None):
        raise KshotError(f"Two different queries have the id {clash!r}. Give each its own.")
    return found


def query(recipe: Recipe, given: object) -> Query:
    """Without an id of its own, a query gets one from its text, so that a random draw for it is repeatable."""
    labels = recipe.choices
    if isinstance(given, Query):
        return Query(given.id, _text(given.text), labels or _choices(given.choices))
    choices = labels
    if (said := _conversation(recipe, given)) is not None:
        text = said
    elif isinstance(given, Mapping):
        text = _composed(recipe, given)
        if recipe.task.kind == "multiple-choice":
            choices = _choices(given.get("choices", ()))
    else:
        text = _text(given)
        if recipe.columns and len(recipe.columns.names) == 1:  # then a text is that column's cell
            before, *_, after = literals(recipe.template.input)
            cell = text.removeprefix(before).removesuffix(after)
            text = _composed(recipe, dict.fromkeys(recipe.columns.names, cell))
    return Query(f"query-{digest(text, choices)[:16]}", text, choices)


def _conversation(recipe: Recipe, given: object) -> str | None:
    """Where inputs are conversations, a text is one turn of the user's, whatever it spells."""
    tools = None
    if isinstance(given, Mapping) and (recipe.template.conversation or "messages" in given):
        names = {"messages", "conversations", *map(fold, recipe.columns.names.values() if recipe.columns else ())}
        tools = None if recipe.task.tools else tools_in(cells.structure(given.get("tools")) or [])
        given = next((cell for name, cell in given.items() if fold(str(name)) in names), None)
    turns = conversation_in(given) if isinstance(given, list) else None
    if recipe.template.conversation and isinstance(given, str):
        turns = [Turn("user", _text(given).strip())]
    if not turns or (not recipe.template.conversation and isinstance(given, list) and isinstance(given[0], str)):
        return None
    if not recipe.template.conversation and [turn.role for turn in turns] == ["user"]:
        return _text(turns[0].content)
    return _text(transcript([*turns, *([Turn("tools", show_json(tools))] if tools else [])]))


def with_options(recipe: Recipe, given: object) -> Query:
    """A query that a model can answer."""
    asked = query(recipe, given)
    if recipe.task.kind == "multiple-choice" and not asked.choices:
        raise _no_choices(recipe)
    return asked


def reply(given: object) -> str:
    """A message of OpenAI's API may be given whole, with its tool calls."""
    if isinstance(given, Mapping) and ("content" in given or "tool_calls" in given):
        return "".join(map(tagged, given.get("tool_calls") or ())) or str(given.get("content") or "")
    if not isinstance(given, str):
        raise KshotError(f"The reply is a {type(given).__name__}. Give its text, such as a message's `content`.")
    return given


def demos(recipe: Recipe, rows: object, pool: Sequence[Demo] = ()) -> list[Demo]:
    """Further rows for this pool."""
    taken, found = {demo.id for demo in pool}, []
    names, used = (
        (f"{'added' if pool else 'pool'}-{number}" for number in count(len(pool) + 1)),
        taken | set(recipe.added),
    )
    for number, row in enumerate(several(rows, ROWS), 1):
        try:
            new = demo(recipe, row, next(name for name in names if name not in used))
            if new.id in taken:
                raise KshotError(f"The id {new.id!r} is taken. Give each Demo its own.")
        except (KshotError, cells.CellError) as error:
            raise KshotError(f"Row {number}: {str(error).removesuffix('.')}.") from None
        taken.add(new.id)
        found.append(new)
        recipe = recipe.with_labels_of([new])  # so that a new label has one spelling
    return found


def without(pool: Sequence[Demo], ids: Sequence[object]) -> list[Demo]:
    known = {demo.id for demo in pool}
    if strays := [id_ for id_ in ids if not isinstance(id_, str) or id_ not in known]:
        raise KshotError(f"No row has the id {strays[0]!r:.60}. Give the `id` of a Demo in `pool` or from `select`.")
    if len(unwanted := set(ids)) == len(pool):
        raise KshotError("That would leave no rows to choose from. Add the new rows first.")
    return [demo for demo in pool if demo.id not in unwanted]


def demo(recipe: Recipe, row: object, id_: str) -> Demo:
    rationale = row.rationale if isinstance(row, Demo) else ""
    if isinstance(row, Demo):
        id_, row = _text(row.id), (Query(row.id, row.text, row.choices), row.target)
    if (pair := as_list(row)) is None or len(pair) != 2:
        raise KshotError(f"{row!r:.60} is not a pair. Give (text, target).")
    asked = query(recipe, pair[0])
    target = _AS_SHOWN.get(recipe.task.answers, _single)(recipe, pair[1])
    if recipe.task.kind != "generation":
        if not asked.choices:
            raise _no_choices(recipe)
        target = _word(recipe, target) if recipe.task.labels else cells.Lookup({c: c for c in asked.choices})[target]
    return Demo(id_, asked.text, _text(target), asked.choices, _text(rationale))


def _single(recipe: Recipe, given: object) -> str:
    if not isinstance(given, str) and not (isinstance(given, Number) and cells.text(given)):
        raise KshotError(f"The target {given!r:.60} is neither text nor a number. Give one.")
    if recipe.columns is None:  # then it is not read as a file's cell was
        return given if isinstance(given, str) else cells.text(given)
    target = cells.required({"target": aligned(given)}, "target")
    if recipe.template.indented and isinstance(given, str):
        return cells.indented(given)
    if recipe.task.answers == "number" and read_number(target) is None:
        raise KshotError(f"The target {given!r:.60} holds no number, as this task's answers do. Correct it.")
    return target


def _json(recipe: Recipe, given: object) -> str:
    try:
        return show_json(read_json(given) if isinstance(given, str) else given)
    except (ValueError, TypeError) as error:
        raise KshotError(f"The target {given!r:.60} is not JSON ({error}). Correct it.") from None


def _labels(recipe: Recipe, given: object) -> str:
    if isinstance(given, list | tuple | set | frozenset):
        labels = cells.texts(sorted(given, key=str) if isinstance(given, set | frozenset) else given)
    else:
        labels = labels_in(_single(recipe, given))
    return show_set(_word(recipe, label) for label in labels)


def _call(recipe: Recipe, given: object) -> str:
    calls = calls_in(given)
    return show_calls(calls) if calls else _single(recipe, given)


_AS_SHOWN: dict[str, Callable[[Recipe, object], str]] = {"json": _json, "set": _labels, "call": _call}


def _word(recipe: Recipe, label: str) -> str:
    """A known label as the template words it, or else a new one."""
    words = recipe.task.words(recipe.template)
    known = cells.Lookup(dict(zip(recipe.task.labels, words, strict=True)) | {word: word for word in words})
    return known[label] if label in known else " ".join(label.split())


def _no_choices(recipe: Recipe) -> KshotError:
    return KshotError(
        f"{recipe.task.name} is a multiple-choice task, so an input needs its options. "
        'Give its columns with a list under "choices", or a kshot.Query.'
    )


def _composed(recipe: Recipe, row: Mapping[Any, Any]) -> str:
    if recipe.columns is None:
        raise KshotError(f"This selector was fitted on texts, and has no columns. Give a text, not {row!r:.60}.")
    values = {slot: _cell(recipe.columns, slot, row) for slot in recipe.columns.names}
    return _text(fill(recipe.template.input, values))


def _cell(columns: Columns, slot: str, row: Mapping[Any, Any]) -> str:
    name, loose = columns.names[slot], {fold(str(key)): key for key in row}
    key = name if name in row else loose.get(fold(name), slot)
    if key not in row:
        raise KshotError(f"An input lacks the column {name!r}. Give {list(columns.names.values())}, not {list(row)}.")
    try:
        text = cells.text(row[key])
    except cells.CellError as error:
        raise KshotError(f"In the column {name!r}, {error}.") from None
    return cells.one_line(text) if slot in columns.one_line else text


def _choices(given: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_text(option).strip() for option in several(given, "options")))


def _text(given: object) -> str:
    if not isinstance(given, str):
        raise KshotError(f"{given!r:.60} is not text. Give a string.")
    try:
        return given.encode().decode()  # a plain str, also of NumPy's kind
    except UnicodeError:
        raise KshotError(f"{given!r:.60} holds half a surrogate pair. Decode its source as UTF-8.") from None


def several(given: object, what: str) -> list[Any]:
    """A string would pass for a list of its characters, and a data frame for one of its columns' names."""
    if (values := None if hasattr(given, "columns") or isinstance(given, bytes) else as_list(given)) is None:
        raise KshotError(f"Give a list of {what}, not a {type(given).__name__}.")
    return values


class Parser:
    def __init__(self, recipe: Recipe, pool: Sequence[Demo]) -> None:
        task, chat = recipe.task, recipe.counting.chat
        if recipe.pipeline.model is None:  # its replies may come from any, and a turn is read more leniently
            task, chat = recipe.task_ending_as(pool), True
        self._reader = Reader(task, recipe.template, rule_for(_reading(recipe), pool), chat)
        self._answers = task.answers
        self._words = {read_set(word): word for word in task.words(recipe.template)}

    def parse(self, reply: str, choices: Sequence[str], query: str = "") -> str | None:
        answer, choice, _ = self._reader.read(reply, choices, query)
        if choices:
            return None if choice is None else choices[choice]
        if self._answers == "number":
            return None if (number := read_number(answer)) is None else f"{number:f}"
        if self._answers == "set" and answer:  # a label that is not the task's stays, as it counted against the score
            return show_set(self._words.get(read_set(label), label) for label in labels_in(answer))
        if self._answers == "json":
            try:
                read_json(answer)
            except ValueError:
                return None
        return answer or None


def _reading(recipe: Recipe) -> str:
    """A run that scored its labels has read no reply, so it need not be held to the `literal` rule's mistakes."""
    prompt = recipe.pipeline.prompt
    wrote = recipe.task.kind == "generation" or prompt.scoring == "generation"
    return "auto" if prompt.reading == "literal" and not wrote else prompt.reading
