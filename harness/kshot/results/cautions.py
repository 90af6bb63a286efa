"""Warnings about what could make a score mean less than it seems to, each with the likely remedy."""

import re
from collections.abc import Iterator, Sequence

from kshot.data.task import Task
from kshot.lists import grouped
from kshot.prompting.reader import ReplyFault
from kshot.results.comparison import Performance, by_task
from kshot.results.records import MethodFacts, Record, Result
from kshot.settings import PromptSettings

_ROWS_TO_JUDGE_A_BIAS = 5
_ROWS_NAMED = 3
_FIGURE = re.compile(r"(?<= )[\d,.]+%?(?= )")
_AGAIN = "--ask-again asks for them again."


def about_task(task: Task, settings: PromptSettings) -> Iterator[str]:
    if len(task.pool) < settings.k:
        yield f"{task.name}: the pool has only {len(task.pool)} rows, fewer than k = {settings.k}. All are used."
    if task.twins and settings.k:
        yield about_twins(task.name, len(task.twins), len(task.rows), settings.allow_overlap)
    if settings.scoring == "sum" and (pairs := _nested_choices(task)):
        (short, long), more = pairs[0], f", and likewise in {len(pairs) - 1} more pair(s)" * (len(pairs) > 1)
        yield (
            f"{task.name}: under --scoring sum {long!r} can never win, because it starts with {short!r}{more}. "
            "Use --scoring mean or generation, or reword one of the two."
        )


def about_twins(task: str, twins: int, rows: int, allow_overlap: bool) -> str:
    found = f"{task}: the inputs of {twins} of {rows} rows are in the pool too."
    if allow_overlap:
        return f"{found} They may be their own demonstrations, because of --allow-overlap."
    return f"{found} Each is kept out of its own prompt, unless you pass --allow-overlap."


def about_method(task: str, method: MethodFacts) -> Iterator[str]:
    if (annotation := method.annotation) and annotation.approximation:
        yield f"{task}: the annotator {annotation.annotator} took a short cut: {annotation.approximation}."
    for checkpoint in method.checkpoints:
        if checkpoint.rows_seen:
            yield (
                f"{task}: {method.retriever} was trained or tuned on the inputs of {checkpoint.rows_seen:,} evaluation "
                "rows, which may flatter it. Evaluate on other rows, or train it with this task's data and split."
            )


def about_records(performances: Sequence[Performance]) -> Iterator[str]:
    """Each caution once, with the cells that it holds in, unless those are all.

    Cautions of a method that differ only in their figures count as one, and the first stands for the others.
    """
    for own in by_task(performances).values():
        found = [
            (caution, performance.cell)
            for performance in own
            for record in performance.whole
            for caution in about_record(record)
        ]
        for alike in grouped(dict.fromkeys(found), lambda pair: _FIGURE.sub("", pair[0])).values():
            first = alike[0][0]
            cells = [cell for caution, cell in alike if caution == first]
            where = "" if set(cells) == {performance.cell for performance in own} else f" ({', '.join(cells)})"
            others = len(alike) - len(cells)
            yield first + where + (f" The like holds for {others} other seed(s) or setting(s)." if others else "")


def about_record(record: Record) -> Iterator[str]:
    result, counts = record.result, record.result.counts
    name, rows = f"{result.task.name}, {result.method.retriever}", result.task.rows
    if counts.demos_dropped:
        budget = result.protocol.max_tokens
        yield f"{name}: {counts.demos_dropped} of {rows} prompts lost demonstrations to fit {budget:,} tokens."
    if counts.inputs_cut:
        yield f"{name}: {counts.inputs_cut} of {rows} prompts have an input shortened by the task's declared cut."
    if counts.tied:
        yield f"{name}: the best choices tie in {counts.tied} of {rows} rows. The model may not tell them apart."
    yield from about_replies(record)
    predicted = {sample.prediction(text.labels) for sample, text in zip(record.samples, record.texts, strict=True)}
    varied = len({text.references[0] for text in record.texts}) > 1
    if len(predicted) == 1 and "" not in predicted and varied and rows >= _ROWS_TO_JUDGE_A_BIAS:
        remedy = " Try --scoring calibrated." if result.protocol.scoring in ("mean", "sum") else ""
        yield f"{name}: every prediction is {predicted.pop()!r:.40}.{remedy}"


def _nested_choices(task: Task) -> list[tuple[str, str]]:
    """Pairs of choices of which the first is the opening words of the second, and so at least as probable."""
    pairs = (
        (choice[: gap.start()], choice)
        for choices in {frozenset(row.query.choices) for row in task.rows}
        for choice in choices
        for gap in re.finditer(r"[\W_]", choice)
        if choice[: gap.start()] in choices
    )
    return sorted(set(pairs))


def about_replies(record: Record) -> Iterator[str]:
    """They come from the record, so a run gives them again when all its replies are cached."""
    result, counts = record.result, record.result.counts
    name, rows = f"{result.task.name}, {result.method.retriever}", result.task.rows

    def first(fault: ReplyFault) -> list[int]:
        return [at for at, sample in enumerate(record.samples) if sample.fault == fault][:_ROWS_NAMED]

    if counts.refused:
        places = "; ".join(f"{record.samples[at].id} ({record.texts[at].place})" for at in first("refused"))
        more = f"; and {counts.refused - _ROWS_NAMED} more" if counts.refused > _ROWS_NAMED else ""
        yield (
            f"{name}: the server refused {counts.refused} of {rows} prompts, which count as wrong: {places}{more}. "
            f"Check their text and their demonstrations. {_AGAIN}"
        )
    if counts.cut:
        unanswered = any(sample.fault == "cut" and not sample.output for sample in record.samples)
        yield f"{name}: {counts.cut} of {rows} replies were cut by the token cap{_about_the_cap(result, unanswered)}"
    if counts.empty:
        remedy = _AGAIN if result.protocol.dtype == "server" else "Try more demonstrations, or an --instruction."
        yield f"{name}: {counts.empty} of {rows} replies are empty, and count as wrong. {remedy}"
    if counts.unreadable:
        example = record.samples[first("unreadable")[0]].output
        yield (
            f"{name}: {counts.unreadable} of {rows} outputs name no single label, such as {example!r:.60}, and count "
            "as wrong. Try a --system prompt that asks for the answer alone."
        )
    if counts.prompts_shortened:
        yield (
            f"{name}: for {counts.prompts_shortened} of {rows} prompts the server counted far fewer tokens than were "
            "sent. It may drop what exceeds its context, as Ollama does. Raise its context, or give it as --max-tokens."
        )
    if result.sampled:
        cause = (
            "--request changes the temperature" if result.protocol.sampled else "The server takes no temperature of 0"
        )
        yield f"{cause}, so replies are sampled. The cache keeps the first sample of each."


def _about_the_cap(result: Result, unanswered: bool) -> str:
    request = result.protocol.request or {}
    ours = {"max_tokens", "max_completion_tokens"}.isdisjoint(key for key in request if request[key] is not None)
    flag = "--max-new-tokens" if ours else "the cap in --request"
    if unanswered:
        return (
            f", some before any answer, and those count as wrong. Raise {flag}: a model that reasons may need "
            "a few thousand tokens, or a lower reasoning effort in --request."
        )
    fate = "are scored as far as they go" if result.task.kind == "generation" else "name no label, so count as wrong"
    return f" and {fate}. If the model had more to say, raise {flag}."
