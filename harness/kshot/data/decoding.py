"""Where an output ends, and how far a model must write, to give answers like the user's."""

import math
import re
from collections.abc import Sequence
from itertools import count

from kshot.data.answers import is_number
from kshot.data.definition import Decoding, Definition, Template
from kshot.data.pattern import literals
from kshot.data.task import Example
from kshot.errors import KshotError, log

MOST_NEW_TOKENS = 512  # half of GPT-2's context
_TOKENS_OF_A_WRAPPING = 32

# No tokenizer is known yet. Matched against UTF-8 bytes, this finds more tokens than most of them do.
_TOKEN = re.compile(rb" ?[A-Za-z]{1,4}| ?\S|\s")


def with_decoding(
    task: Definition, template: Template, train: Sequence[Example], test: Sequence[Example]
) -> Definition:
    """A generation task that says nothing of decoding gets what its answers need."""
    if task.kind != "generation" or task.decoding or not train:
        return task
    answers = [row.references[0] for row in (*train, *test)]
    return task.model_copy(update={"decoding": decoding_for(task.answers, template, answers, answers[: len(train)])})


def decoding_for(
    kind: str,
    template: Template,
    answers: Sequence[str],
    pool_answers: Sequence[str],
    cap: int | None = None,
    wrapped: bool = False,
) -> Decoding:
    """`kind` is that of the answers. An output stops at the first part of what follows an answer that none holds.

    An answer is `wrapped` where a schema may put more around it, as the tags of a tool call do.
    """
    before, _, after = literals(template.demonstration)
    gap = after + template.separator
    stops = [
        gap[:1] if gap.startswith("\n") else "",
        gap.removesuffix("\n") if gap.strip() else gap,
        gap + before.rstrip(),
    ]
    if kind in ("json", "call"):  # models indent it over several lines
        stops = stops[1:] if gap != "\n" else stops[2:]
    elif kind == "number" and not all(map(is_number, pool_answers)):  # and leave empty lines in their working
        stops = stops[2:]
    stop = next((stop for stop in stops if stop.strip(" ") and not any(stop in answer for answer in answers)), None)
    if stop is None:
        raise KshotError(
            "The template has nothing after an answer by which to tell where it ends. Give it a `separator` that no "
            'answer holds, such as "\\n###\\n", or give the task a `decoding`.'
        )
    spare = template.reasoning + (_TOKENS_OF_A_WRAPPING if wrapped or kind == "call" else 0)
    decoding = Decoding(stop=[stop], max_new_tokens=cap or token_cap(pool_answers) + spare)
    log.info(f"An output ends at {stop!r} or after {decoding.max_new_tokens} tokens.")
    return decoding


def separator_for(answers: Sequence[str]) -> str:
    """An empty line, or if an answer has one, a rule that none has."""
    broken = [answer for answer in answers if "\n" in answer]
    if not any("\n\n" in answer for answer in broken):
        return "\n\n"
    rules = ("\n" + "#" * (3 << doublings) for doublings in count())
    return next(rule for rule in rules if not any(rule in answer for answer in broken)) + "\n"


def tokens_needed(pool_answers: Sequence[str]) -> int:
    """Room for 99% of the pool's answers. Every prompt reserves it, so a few very long ones must not set it."""
    by_length = sorted((answer.encode() for answer in pool_answers), key=len)
    longest_covered = by_length[: math.ceil(0.99 * len(by_length))][-1000:]
    return max(len(_TOKEN.findall(answer)) for answer in longest_covered) + 8


def token_cap(pool_answers: Sequence[str]) -> int:
    if (needed := tokens_needed(pool_answers)) > MOST_NEW_TOKENS:
        log.warning(
            f"The pool's long answers may take {needed:,} tokens, but outputs end after {MOST_NEW_TOKENS}. "
            "To allow more, give `--max-new-tokens`."
        )
    return min(needed, MOST_NEW_TOKENS)
