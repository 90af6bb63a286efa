"""The one reader of replies: from all that a model wrote to its answer, and to the label that this names."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast, get_args

from kshot.data.answers import show_set
from kshot.data.definition import Definition, Template
from kshot.data.pattern import literals
from kshot.io.calls import Call, calls_in, parsed, show_calls
from kshot.models.base import Answer, Reply, before_stop
from kshot.models.reasoning import FENCE, LEAD_IN, after_reasoning, json_length, untagged
from kshot.plugin import Demo
from kshot.prompting.labels import exact_label, literal_label, most_specific, named_label
from kshot.prompting.structures import last_json, opens_json, tagged_calls, with_plain_number

ReplyFault = Literal["refused", "cut", "empty", "unreadable"]
FAULTS: tuple[ReplyFault, ...] = get_args(ReplyFault)
Rule = Literal["answer", "verbatim", "literal"]

# A line that ends with a colon may well belong to the answer, as in code or a list, so only stock phrases are skipped.
_STOCK_PHRASE = re.compile(
    r"\W*((sure|certainly|of course|okay|ok|absolutely|here( is| are|['\u2019]s)|below is)\b"
    r"|((the|my) )?(final )?answer( is)?\W*$)",
    re.I,
)
_PROSE_BEFORE_A_FENCE = re.compile(r"[^\n`]*[.:!][*_ \t\r]*\n\s*(?=```|~~~)")
_EMPHASISED = re.compile(r"(\*{1,3}|`{1,3}|_)(?=\S)((?:(?!\1).)+)(?<=\S)\1\.?")
_FIRST_SENTENCE = re.compile(r".*?(?:[.!](?=\s)|[。\n])")
FINAL_ANSWER = "Final answer:"
_FINAL_ANSWER = re.compile(r"[*_]{0,2}final answer[*_]{0,2} ?:[*_]{0,2}", re.IGNORECASE)
_ANSWERS_TO_LOOK_AT = 1000
_SHARE_WITH_MARKUP = 0.02


class Reading(NamedTuple):
    """`choice` is a position in the choices. An answer that the cap has `cut` is kept as far as it goes."""

    answer: str
    choice: int | None = None
    fault: ReplyFault | None = None


class Reader:
    """Reads by one of the rules of `--reading`. `chat` says that replies are turns, and so end by themselves."""

    def __init__(self, task: Definition, template: Template, rule: str, chat: bool) -> None:
        self._rule, self._chat = rule, chat
        self._stop = stop_strings(task, rule, chat)
        self._unwraps = rule != "verbatim" and task.answers != "number"
        self._answers, self._template = task.answers, template
        before, between, _ = literals(template.demonstration)
        self._next_example, self._caption = before.strip(), between.strip().rpartition("\n")[2]

    def read(self, reply: str, choices: Sequence[str] = (), query: str = "") -> Reading:
        """`reply` is all that the model wrote. The answer alone decides the choice, so a record can be checked."""
        ending = reply.ending if isinstance(reply, Reply) else "finished"
        if ending == "refused":
            return Reading("", None, "refused")
        if self._rule == "literal":
            answer, ended = self._to_stop(reply)
        elif (text := after_reasoning(reply)) is None:
            return Reading("", None, "cut")
        elif (found := self._found(text, reply, choices, query)) is None:
            return Reading("", None, "cut" if ending == "cut" else "unreadable")
        else:
            answer, ended = found
            if ending == "cut" and not ended and _may_yet_change(answer, choices):
                return Reading("", None, "cut")
        choice = choice_of(answer, choices, self._rule)
        if choice is not None:
            return Reading(answer, choice)
        if ending == "cut" and not ended:
            return Reading(answer, None, "cut")
        return Reading(answer, None, "empty" if not answer else "unreadable" if choices else None)

    def is_faulty(self, answer: Answer, choices: Sequence[str]) -> bool:
        """Whether `--ask-again` asks for it again. A server that refused to score a prompt gave no scores."""
        return self.read(answer, choices).fault is not None if isinstance(answer, str) else not answer

    def _found(self, text: str, reply: str, choices: Sequence[str], query: str) -> tuple[str, bool] | None:
        """The answer, and whether its end was seen. None where the reply holds something that cannot be read."""
        if (
            self._rule != "verbatim"
            and (calls := tagged_calls(text if self._chat else self._to_stop(text)[0])) is not None
        ):
            return (self._of_calls(calls, choices), True) if calls else None
        text = self._untagged(text)
        if self._template.reasoning:
            if (final := self._after_its_reasoning(text)) is None:
                return None
            text = final
        if self._chat and self._unwraps:
            text = self._without_echo(text, query)
        if choices:
            answer, ended = self._label_part(text, choices)
            return most_specific(answer, choices), ended
        answer, ended = self._answer(text)
        if self._answers == "number":
            return None if (plain := with_plain_number(answer)) is None else (plain, ended)
        if self._answers == "text" or not self._unwraps:
            return self._in_line(answer, reply), ended
        return self._structure(answer, ended, text if self._chat else answer)

    def _structure(self, answer: str, ended: bool, searched: str) -> tuple[str, bool] | None:
        """JSON may stand in a sentence, or after a draft. Words in place of a call mean that there is none."""
        value = last_json(searched)
        if self._answers == "call":
            calls = calls_in(value)
            return (show_calls(calls), True) if calls else None if opens_json(searched) else (answer, ended)
        if self._answers == "set":
            match parsed(value):
                case {"labels": list(labels)}:
                    return show_set(map(str, labels)), True
            return answer, ended
        return (value, True) if value else (answer, ended)

    def _of_calls(self, calls: Sequence[Call], choices: Sequence[str]) -> str:
        """Where something else was asked for, that is in the last call's arguments, or a label is the tool's name."""
        if self._answers == "call":
            return show_calls(calls)
        name, arguments = calls[-1]
        answer = json.dumps(arguments, ensure_ascii=False)
        if choices:
            return name if named_label(answer, choices) is None and name in choices else answer
        values = list(arguments.values())
        if self._answers == "json" or len(values) != 1:
            return answer
        return values[0] if isinstance(values[0], str) else json.dumps(values[0], ensure_ascii=False)

    def _after_its_reasoning(self, text: str) -> str | None:
        """A reply of one line may be the answer alone."""
        text = text if self._chat else before_stop(text, [next_example(self._template)])
        *reasoning, answer = _FINAL_ANSWER.split(text)
        return answer.lstrip() if reasoning or "\n" not in text.strip() else None

    def _without_echo(self, text: str, query: str) -> str:
        """Without a first line that repeats the query, and without the answer's caption, in emphasis or not."""
        if query:
            echo = rf"[*_>\s]*(?:{re.escape(self._next_example)}[*_\s]*)?{re.escape(query)}[*_ ]*\n\s*(?=\S)"
            text = (
                text[found.end() :]
                if text.find(query, 0, len(query) + 100) >= 0 and (found := re.match(echo, text))
                else text
            )
        if self._caption.endswith(":"):
            text = re.sub(rf"\A(\*{{1,2}}|__?){re.escape(self._caption[:-1])}(?:\1:|:\1)\s*", "", text)
        return text

    def _in_line(self, answer: str, reply: str) -> str:
        """Trimming took the first line's indent. It comes back or, if answers have none, the others lose it too."""
        line_so_far = reply[: max(reply.find(answer), 0)].rpartition("\n")[2]
        indent = line_so_far if line_so_far.isspace() and answer else ""
        if self._template.indented:
            return indent + answer
        return textwrap.dedent(indent + answer).strip() if len(indent) > 1 or indent == "\t" else answer

    def _untagged(self, text: str) -> str:
        """In a turn, prose may lead up to the tags."""
        if self._rule == "verbatim":
            return text
        start = text.rfind("<answer>", 0, text.rfind("</answer>") + 1) if self._chat else 0
        return untagged(text[max(start, 0) :])

    def _answer(self, text: str) -> tuple[str, bool]:
        """The answer, and whether its end was seen."""
        if self._unwraps:
            text = _without_lead_in(text)
            if self._chat and self._caption.endswith(":"):
                text = text.removeprefix(self._caption).lstrip()
            if self._chat and (prose := _PROSE_BEFORE_A_FENCE.match(text)):
                text = text[prose.end() :]
            if fence := FENCE.match(text):
                return fence["code"].strip(), bool(fence["end"])
        if (length := json_length(text)) and not self._to_stop(text[length:])[0]:
            return text[:length], True
        answer, ended = self._to_stop(text)
        if not self._chat and self._next_example and answer.startswith(self._next_example):
            return "", True  # it has left its answer out, and gone on to invent an example
        return (_without_emphasis(answer) if self._unwraps else answer), ended

    def _label_part(self, text: str, choices: Sequence[str]) -> tuple[str, bool]:
        """The first line, if that is a label. Failing that, all of a turn, since prose may lead up to the label."""
        if exact_label((first := self._to_stop(text))[0], choices) is not None:
            return first
        while (lead_in := LEAD_IN.match(text)) and text[lead_in.end() :]:
            text = text[lead_in.end() :]
        answer, ended = self._answer(text)
        if not self._chat or exact_label(answer, choices) is not None or json_length(answer) or FENCE.match(text):
            return answer, ended
        return text.strip(), False

    def _to_stop(self, text: str) -> tuple[str, bool]:
        kept = before_stop(text, self._stop)
        return kept.strip(), kept != text


def choice_of(answer: str, choices: Sequence[str], rule: str | None) -> int | None:
    """The choice that an answer names, as a record of that rule must have it."""
    if not choices:
        return None
    return literal_label(answer, choices) if rule == "literal" else named_label(answer, choices)


def stop_strings(task: Definition, rule: str, chat: bool) -> tuple[str, ...]:
    """In a turn, working that leads to a number, or a list of labels, may take any number of lines."""
    if chat and rule != "literal" and task.answers in ("number", "set"):
        return ()
    return tuple(task.decoding.stop) if task.decoding else ("\n",)


def next_example(template: Template) -> str:
    """What follows an answer in plain text, up to the first words that belong to the next input."""
    before, _, after = literals(template.demonstration)
    return (after + template.separator + (before or literals(template.input)[0])).rstrip(" ")


def rule_for(reading: str, pool: Sequence[Demo]) -> Rule:
    """What `auto` stands for: a reply keeps what the task's own answers have, as it is compared with them."""
    if reading != "auto":
        return cast("Rule", reading)
    answers = [demo.target for demo in pool[:: len(pool) // _ANSWERS_TO_LOOK_AT + 1]]
    if 2 * sum(after_reasoning(each) != each.lstrip() for each in answers) > len(answers):
        return "literal"
    marked = sum(
        "```" in each or "</answer>" in each or _without_emphasis(_without_lead_in(untagged(each))) != each
        for each in answers
    )
    return "verbatim" if marked > _SHARE_WITH_MARKUP * len(answers) else "answer"


def _may_yet_change(cut: str, choices: Sequence[str]) -> bool:
    """Whether a reply that the cap has cut only seems to name a label.

    It may be the start of a longer label. Or it may be reasoning that the prompt opened, as no mark shows that.
    """
    if not choices or (choice := named_label(cut, choices)) is None:
        return False
    if exact_label(cut, choices) is not None:
        return any(other != choices[choice] and other.startswith(choices[choice]) for other in choices)
    opening = _FIRST_SENTENCE.match(cut)
    return opening is None or named_label(opening[0], choices) != choice


def _without_lead_in(text: str) -> str:
    while (lead_in := LEAD_IN.match(text)) and (rest := text[lead_in.end() :]):
        if not (_STOCK_PHRASE.match(lead_in[0]) or FENCE.match(rest)):
            break
        text = rest
    return text


def _without_emphasis(answer: str) -> str:
    return emphasised[2] if (emphasised := _EMPHASISED.fullmatch(answer)) else answer
