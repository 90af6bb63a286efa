"""The one prompt builder: it cuts, fits, orders and renders."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from kshot.data.definition import Definition, Template
from kshot.data.pattern import literals
from kshot.errors import KshotError
from kshot.io.calls import calls_in
from kshot.io.hashing import seeded
from kshot.models.base import Generation, Message, Prompt, Request, Scoring, Tokenizer
from kshot.models.conversation import TOOLS, arranged
from kshot.models.server.tokenizer import ServerTokenizer
from kshot.plugin import Demo, Query
from kshot.prompting.conversation import tools_of, turns_for
from kshot.prompting.label_list import descriptions_of, label_list
from kshot.prompting.reader import FINAL_ANSWER, Reader, next_example, stop_strings
from kshot.settings import PromptSettings

CONTENT_FREE_INPUTS = ("N/A", "[MASK]", "")
_SPARE_TOKENS_FOR_A_LABEL = 8
_SPARE_TOKENS_IN_A_TURN = 32  # which ends by itself, and may put a sentence or a JSON object around the label
REASONING_TOKENS = 4096
_FINISHED = Message("assistant", "")
_REASON_FIRST = f"Reason first, and then give the answer on a last line that starts with {FINAL_ANSWER}"
_GUESSES = 5
_CHARACTERS_PER_TOKEN = 4.0
_LAYOUT = 20  # about the characters that a template adds to a demonstration


@dataclass(frozen=True, slots=True)
class Built:
    """All that the model is asked about one query."""

    requests: tuple[Request, ...]
    demos: tuple[Demo, ...]  # in prompt order
    tokens: int  # the size of the largest request
    inputs_cut: int  # the query's and the demonstrations'

    def room(self, budget: int) -> int:
        """How many tokens a reply may spend on reasoning, beyond its cap."""
        request = self.requests[0]
        return min(REASONING_TOKENS, budget - self.tokens) if isinstance(request, Generation) and request.whole else 0

    def recorded(self, scoring: str) -> tuple[Request, ...]:
        """The requests whose prompts a record keeps: not those that only calibrate."""
        return self.requests if scoring == "channel" else self.requests[:1]


class _Layout(NamedTuple):
    """The fixed text around an example's two parts."""

    before: str
    between: str
    after: str

    def reversed(self) -> "_Layout":
        """The same words, with the answer first."""
        cue = self.between.lstrip()
        gap = self.between.removesuffix(cue) or " "
        return _Layout(cue, self.after + gap + self.before, "")


class PromptBuilder:
    def __init__(self, task: Definition, template: Template, tokenizer: Tokenizer, settings: PromptSettings) -> None:
        self._task, self._template, self.tokenizer, self.settings = task, template, tokenizer, settings
        self.scoring = "generation" if task.kind == "generation" or template.reasoning else settings.scoring
        self._native_calls = isinstance(tokenizer, ServerTokenizer) and tokenizer.chat
        if self.scoring == "calibrated" and task.kind != "classification":
            raise KshotError(f"Calibration needs a fixed set of labels, and {task.name} has none. Use --scoring mean.")
        self.budget = settings.max_tokens or tokenizer.context
        if self.budget > tokenizer.context:
            raise KshotError(
                f"--max-tokens {self.budget} is above the model's context. Give {tokenizer.context} or less."
            )
        layout = _Layout(*literals(template.demonstration))
        self._layout = layout.reversed() if self.scoring == "channel" else layout
        self.descriptions = descriptions_of(task, settings.label_descriptions or task.descriptions or None)
        wanted = task.needs_label_list(self.scoring) if settings.list_labels is None else settings.list_labels
        self.lists_labels = wanted or settings.shortlist or settings.label_descriptions is not None
        if settings.shortlist and task.kind != "classification":
            raise KshotError(f"--shortlist needs one label for each row, which {task.name} has not. Leave it out.")
        self._words = task.words(template)
        self._all_labels = label_list(task, template, self.descriptions) if self.lists_labels else ""
        self._system = [settings.system] if settings.system else []
        self._shown = cache(self._cut)

    @property
    def reading(self) -> str | None:
        """The rule for the record. Where it has no effect it is None, so that such runs stay comparable."""
        places_the_answer = self._way_to_an_answer or (self.tokenizer.chat and self.settings.reading == "literal")
        return self.settings.reading if self.scoring == "generation" or places_the_answer else None

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._task, self._template, self._rule, self.tokenizer.chat)

    def build(self, query: Query, ranked: Sequence[Demo], seed: int = 0) -> Built:
        """Keep as many of the best demonstrations as fit, whole, and only then put them in order."""

        @cache
        def with_best(count: int) -> Built:
            demos = self.ordered(ranked[:count], seed, query.id)
            requests = self._requests(query, demos)
            inputs_cut = sum(self._shown(text) != text for text in (query.text, *(demo.text for demo in demos)))
            return Built(requests, demos, max(map(self.tokenizer.size, requests)), inputs_cut)

        count = most_that_fit(ranked, lambda count: with_best(count).tokens, self.budget, self.tokenizer)
        if count < 0:
            raise KshotError(
                f"Even without demonstrations, the input {query.text[:40]!r} and its answer need "
                f"{with_best(0).tokens:,} tokens, and the budget is {self.budget:,}. Use a model with a longer context "
                "or a larger --max-tokens, lower --max-new-tokens, or shorten the input: `--cut start` does that for "
                "your own files, and a template's `cut` for a task."
                + (" --no-list-labels leaves out the list of labels." if self.lists_labels else "")
            )
        return with_best(count)

    def scoring_of(self, query: Query, demos: Sequence[Demo]) -> Scoring:
        """Asks for the query's choices after exactly these demonstrations, whether they fit or not."""
        return self._scoring(self.pairs(demos), self._shown(query.text), query.choices)

    def scoring_of_input(self, query: Query, ranked: Sequence[Demo], seed: int = 0) -> Scoring:
        """Asks for the query's input after all these demonstrations. Always plain text: chat scores only a reply."""
        layout = _Layout(*literals(self._template.demonstration))
        prompt, space = self._plain(layout, self.pairs(self.ordered(ranked, seed, query.id)), layout.before)
        return Scoring(prompt, (space + self._shown(query.text),))

    def scoring_of_reply(self, request: Request, reply: str) -> Scoring:
        """Asks for the answer in the model's own reply, as generation gives no probabilities."""
        answer = reply if self._rule == "literal" else " " * reply.startswith(" ") + self.reader.read(reply).answer
        if isinstance(request.prompt, str):
            return Scoring(request.prompt, (answer,))
        return Scoring(request.prompt + self._way_to_an_answer, (answer.lstrip(),))

    def conversation(self, query: Query, demos: Sequence[Demo]) -> tuple[Message, ...]:
        """Exactly these demonstrations and the query as turns, whether or not the model takes turns."""
        return self._turns(self.pairs(demos), self._shown(query.text))

    def with_scoring(self, scoring: str) -> "PromptBuilder":
        reading = self._rule if scoring == "generation" else self.settings.reading
        settings = replace(self.settings, scoring=scoring, reading=reading, list_labels=self.lists_labels)
        return PromptBuilder(self._task, self._template, self.tokenizer, settings)

    def pairs(self, demos: Sequence[Demo]) -> list[tuple[str, str]]:
        """Each input, as far as a prompt shows it, with its target and any reasoning before that."""
        return [(self._shown(demo.text), self._reasoned(demo)) for demo in demos]

    def ordered(self, ranked: Sequence[Demo], seed: int, query_id: str) -> tuple[Demo, ...]:
        if self.settings.order == "random":
            return tuple(seeded("order", seed, self._task.name, query_id).sample(ranked, len(ranked)))
        return tuple(reversed(ranked) if self.settings.order == "best-last" else ranked)

    @property
    def _rule(self) -> str:
        """Where choices are scored, `literal` says only where in the turn that happens."""
        literal_scores = self.settings.reading == "literal" and self.scoring != "generation"
        return "answer" if literal_scores else self.settings.reading

    @cached_property
    def _way_to_an_answer(self) -> tuple[Message, ...]:
        """An empty reply, if the chat template puts marks between the start of a turn and a finished answer."""
        if not self.tokenizer.chat or self.settings.reading == "literal":
            return ()
        asked, render = Message("user", "?"), self.tokenizer.render
        return (_FINISHED,) if render((asked, _FINISHED)) != render((asked,)) else ()

    def _requests(self, query: Query, demos: Sequence[Demo]) -> tuple[Request, ...]:
        text, pairs = self._shown(query.text), self.pairs(demos)
        if self.scoring == "channel":
            flipped = [(target, shown) for shown, target in pairs]
            return tuple(self._scoring(flipped, choice, [text]) for choice in query.choices)
        if self.scoring == "generation":
            return (self._generation(query, pairs, text),)
        texts = (text, *CONTENT_FREE_INPUTS) if self.scoring == "calibrated" else (text,)
        return tuple(self._scoring(pairs, each, query.choices) for each in texts)

    def _generation(self, query: Query, pairs: Sequence[tuple[str, str]], text: str) -> Generation:
        task, template, chat, whole = self._task, self._template, self.tokenizer.chat, self._rule != "literal"
        stop, cap = stop_strings(task, self._rule, chat), self._cap(query)
        if template.reasoning:
            stop = () if chat else (next_example(template),)
            cap += 0 if self.settings.max_new_tokens or task.decoding else template.reasoning
        # A model that is held to labels which it was never told picks among them blindly.
        held = chat and whole and not template.reasoning and (self.lists_labels or not task.labels)
        labels = (self._shortlist(pairs) or query.choices) if held and task.kind == "classification" else ()
        schema = task.reply_schema if held and self._native_calls else ""
        tools = ((template.conversation and tools_of(text)) or task.tools) if self._native_calls else ""
        return Generation(self._prompt(pairs, text)[0], stop, cap, whole, labels, schema, tools)

    def _reasoned(self, demo: Demo) -> str:
        if not self._template.reasoning:
            return demo.target
        return "\n".join(filter(None, [demo.rationale, f"{FINAL_ANSWER} {demo.target}"]))

    def _scoring(self, pairs: Sequence[tuple[str, str]], given: str, choices: Sequence[str]) -> Scoring:
        prompt, space = self._prompt(pairs, given)
        prompt = prompt if isinstance(prompt, str) else prompt + self._way_to_an_answer
        return Scoring(prompt, tuple(space + choice for choice in choices))

    def _cap(self, query: Query) -> int:
        if decoding := self._task.decoding:
            return self.settings.max_new_tokens or decoding.max_new_tokens
        if self._task.kind == "multiple-choice" and not all(choice in query.text for choice in query.choices):
            raise KshotError(
                f"The prompts of {self._task.name} do not list the options, so a model cannot write the right one. "
                "Use --scoring mean, or a template that lists them."
            )
        in_a_turn = self.tokenizer.chat and self._rule != "literal"
        spare = _SPARE_TOKENS_IN_A_TURN if in_a_turn else _SPARE_TOKENS_FOR_A_LABEL
        return self.settings.max_new_tokens or max(map(self.tokenizer.count, query.choices)) + spare

    def _prompt(self, pairs: Sequence[tuple[str, str]], given: str) -> tuple[Prompt, str]:
        """The prompt, and the space that joins it to an answer. Tokenizers put that space with the next word."""
        if self.tokenizer.chat:
            return self._turns(pairs, given), ""
        return self._plain(self._layout, pairs, self._layout.before + given + self._layout.between)

    def _turns(self, pairs: Sequence[tuple[str, str]], given: str) -> tuple[Message, ...]:
        if self._template.conversation == "turns" or self._task.answers == "call":
            return self._real_turns(pairs, given)
        before, between, _ = self._layout
        questions = [(before + text + between).strip() for text in (*(first for first, _ in pairs), given)]
        turns = [Message("system", text) for text in self._system]
        turns.append(Message("user", "\n\n".join([*self._preamble(pairs), questions[0]])))
        for (_, answer), question in zip(pairs, questions[1:], strict=True):
            turns += [Message("assistant", answer), Message("user", question)]
        return tuple(turns)

    def _real_turns(self, pairs: Sequence[tuple[str, str]], given: str) -> tuple[Message, ...]:
        """Each demonstration is the exchange that it was, without captions."""

        def asked(text: str, is_query: bool) -> list[Message]:
            return turns_for(text, is_query) if self._template.conversation == "turns" else [Message("user", text)]

        turns = [Message("system", text) for text in self._system]
        for text, answer in pairs:
            is_call = self._task.answers == "call" and calls_in(answer)
            turns += [*asked(text, False), Message("call" if is_call else "assistant", answer)]
        return arranged([*turns, *asked(given, True)], self._preamble(pairs), self._native_calls)

    def _plain(self, layout: _Layout, pairs: Sequence[tuple[str, str]], unfinished: str) -> tuple[str, str]:
        examples = [layout.before + first + layout.between + second + layout.after for first, second in pairs]
        text = self._template.separator.join([*self._system, *self._preamble(pairs), *examples, unfinished])
        prompt = text.rstrip(" ")
        return prompt, text[len(prompt) :]

    def _preamble(self, pairs: Sequence[tuple[str, str]]) -> list[str]:
        few = self._shortlist(pairs)
        labels = label_list(self._task, self._template, self.descriptions, few) if few else self._all_labels
        tools = f"{TOOLS}\n{self._task.tools}" if self._task.tools and not self._native_calls else ""
        way = _REASON_FIRST if self._template.reasoning else ""
        return [part for part in (self._template.preamble, tools, labels, way) if part]

    def _shortlist(self, pairs: Sequence[tuple[str, str]]) -> tuple[str, ...]:
        """The labels that are shown, and the one that abstains. It is empty where all are listed."""
        if not (self.settings.shortlist and pairs) or self.scoring == "channel":
            return ()
        shown = {target.rpartition(f"{FINAL_ANSWER} ")[2] for _, target in pairs} | {
            self._task.abstains_with(self._template)
        }
        return tuple(word for word in self._words if word in shown)

    def _cut(self, text: str) -> str:
        """As much of an input as the template's `cut` allows."""
        if (cut := self._template.cut) is None:
            return text
        return shortened(text, cut.keep, int(cut.share * self.budget), self.tokenizer)


def most_that_fit(ranked: Sequence[Demo], size_with: Callable[[int], int], budget: int, tokenizer: Tokenizer) -> int:
    """How many of the best demonstrations a request has room for; -1 if it is too large without any."""
    # Each exact size costs time in proportion to its prompt, so the counts to try are guessed from characters.
    lengths = list(accumulate((len(demo.text) + len(demo.target) + _LAYOUT for demo in ranked), initial=0))
    fitting, too_many = -1, len(ranked) + 1
    length, size, characters_per_token = 0, 0, _CHARACTERS_PER_TOKEN
    for _ in range(_GUESSES):
        guess = bisect_right(lengths, length + (budget - size) * characters_per_token) - 1
        count = min(max(guess, fitting + 1), too_many - 1)
        measured = size_with(count)
        fitting, too_many = (count, too_many) if measured <= budget else (fitting, count)
        if too_many == fitting + 1:
            return fitting
        if (lengths[count] - length) * (measured - size) > 0:
            characters_per_token = (lengths[count] - length) / (measured - size)
        length, size = lengths[count], measured
    return bisect_right(range(too_many), budget, lo=fitting + 1, key=size_with) - 1


def shortened(text: str, keep: str, limit: int, tokenizer: Tokenizer) -> str:
    """The start or the end of a text, in at most `limit` tokens."""
    if tokenizer.count(text) <= limit:
        return text

    def part(length: int) -> str:
        return (text[:length] if keep == "start" else text[len(text) - length :]).strip()

    return part(bisect_right(range(len(text)), limit, key=lambda length: tokenizer.count(part(length))) - 1)
