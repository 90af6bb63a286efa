"""The `judge` metric: a language model grades each answer by the user's rubric.

Grading is a classification task without demonstrations, so it takes the way that every row takes: through the prompt
builder, the cache and the reader of replies.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from kshot.data.answers import is_number
from kshot.data.definition import Decoding, Definition, Template
from kshot.data.metric import JUDGE, Outcome
from kshot.errors import KshotError, log
from kshot.io.content import decode, read_bytes
from kshot.io.hashing import digest
from kshot.models.base import Model
from kshot.models.cache import Spent
from kshot.models.meter import CapReached, prices_of, running_meter
from kshot.models.server.fields import cap_of
from kshot.plugin import Query
from kshot.prompting.asking import Asker, Expected
from kshot.prompting.builder import Built, PromptBuilder
from kshot.prompting.labels import exact_label, named_label
from kshot.prompting.prediction import predict
from kshot.selection.method import bound
from kshot.settings import ModelSettings, PromptSettings
from kshot.tasks.metrics.mean import Once, RecordedMean

KEY_VARIABLE = "KSHOT_JUDGE_API_KEY"  # the run's own key is for the run's server
DEFAULT_RUBRIC = "Is the answer correct? It is if it says what a reference says, in whatever words."

_LONGEST_RUBRIC = 2**20  # bytes
_REPLIES_TO_GIVE_UP_AT = 10
_REPLY_TOKENS = 256
_SCALE = re.compile(r"(?<=[\d*])\s*(?:/|out of)\s*(\d+(?:\.\d+)?)", re.IGNORECASE)
_FAULT = re.compile(r"\b(is|are|was|it's) (wrong|incorrect|false|not (correct|right))\b", re.IGNORECASE)


def load(name: str, options: str, folder: Path | None) -> RecordedMean:
    chosen = bound(JUDGE, Judge, options).options
    with _blamed():
        given: dict[str, Any] = chosen | {"rubric": _rubric(chosen["rubric"], folder)}
        judge = Judge(**given)
    fee = judge.fee if chosen["base_url"] else None
    return RecordedMean(name, Once(judge.scores), binary=len(judge.grades) == 2, facts=judge.facts, fee=fee)


class Judge:
    """`grades` run from the worst to the best, and are worth 0 to 1 in equal steps."""

    def __init__(
        self,
        model: str = "",
        rubric: str = DEFAULT_RUBRIC,
        grades: str = "no/yes",
        scoring: str | None = None,
        max_new_tokens: int | None = None,
        revision: str | None = None,
        chat: bool | None = None,
        dtype: str = "auto",
        device: str = "auto",
        trust_remote_code: bool = False,
        base_url: str | None = None,
        request: str | None = None,
        concurrency: int = 8,
        timeout: float = 120.0,
        ask_again: bool = False,
        input_price: float | None = None,
        output_price: float | None = None,
    ) -> None:
        if not model:
            raise KshotError("it needs a model. Write judge:model=NAME,rubric=FILE, with base-url=URL for a server's.")
        self.grades = tuple(grade.strip() for grade in grades.split("/"))
        if len(self.grades) < 2 or not all(self.grades) or len({*map(str.casefold, self.grades)}) < len(self.grades):
            raise KshotError(f"grades is {grades!r}. Give two or more, from the worst to the best, as in 1/2/3/4/5.")
        if scoring not in (None, "mean", "sum", "generation"):
            raise KshotError(f"scoring is {scoring!r}. Give mean, sum or generation.")
        if not isinstance(chat, bool | None):
            raise KshotError(f"chat is {chat!r}. Give true or false.")
        served = base_url is not None
        settings = ModelSettings(
            model=model,
            revision=revision,
            chat=True if served and chat is None else chat,
            dtype=dtype,
            device=device,
            trust_remote_code=trust_remote_code,
            base_url=base_url,
            request=request,
            concurrency=concurrency,
            timeout=timeout,
            ask_again=ask_again,
            input_price=input_price,
            output_price=output_price,
        )
        self._model = _open(settings)
        held = served and self._model.tokenizer.chat  # a server is asked to hold its reply to labels that are listed
        prompt = PromptSettings(k=0, scoring=scoring or ("generation" if served else "sum"), list_labels=held)
        task = _task(rubric, self.grades, _REPLY_TOKENS if max_new_tokens is None else max_new_tokens)
        self._may_reason = max_new_tokens is None and not cap_of(self._model.request)
        self._builder = PromptBuilder(task, task.templates[JUDGE], self._model.tokenizer, prompt)
        self.facts = {
            "model": self._model.identity.name,
            "revision": self._model.identity.revision,
            "rubric_hash": digest(rubric),
            "grades": "/".join(self.grades),
            "scoring": prompt.scoring,
        }

    def scores(self, outcomes: Sequence[Outcome]) -> list[float]:
        """An empty answer gets the worst grade unasked, and one that the judge fails to grade gets the mean."""
        asked = [outcome for outcome in outcomes if outcome.prediction]
        with _blamed():
            grades = dict(zip(asked, self._grades(asked), strict=True)) if asked else {}
        best = len(self.grades) - 1
        mean = fmean([grade for grade in grades.values() if grade is not None] or [best / 2])
        given = [grades.get(outcome, 0) for outcome in outcomes]
        return [(mean if grade is None else grade) / best for grade in given]

    def fee(self, outcome: Outcome) -> float:
        return sum(self._on_the_meter().charge(request).cost for request in self._build(outcome).requests)

    def _on_the_meter(self) -> Model:
        """A served judge is under the command's caps. Without prices of its own, it has those of the run's model."""
        if self._model.is_served and (meter := running_meter()):
            self._model.meter, self._model.prices = meter, prices_of(self._model.settings) or meter.prices
        return self._model

    def _build(self, outcome: Outcome) -> Built:
        return self._builder.build(Query(JUDGE, _case(outcome), self.grades), [])

    def _grades(self, outcomes: Sequence[Outcome]) -> list[int | None]:
        built, spent = [self._build(outcome) for outcome in outcomes], Spent()
        expectations = {
            request: Expected(self._builder.reader, self.grades, case.room(self._builder.budget) * self._may_reason)
            for case in built
            for request in case.requests
        }
        answers = Asker(self._on_the_meter(), expectations, spent).answer(expectations)
        log.info(f"The judge's requests: {spent.computed:,} computed, {spent.cached:,} from the cache.")
        verdicts = [
            predict(
                self._builder.scoring,
                Query(JUDGE, "", self.grades),
                [answers[one] for one in case.requests],
                self._builder.reader,
            )
            for case in built
        ]
        verdicts = [
            verdict._replace(choice=_grade(verdict.output, self.grades)) if verdict.output else verdict
            for verdict in verdicts
        ]
        if unread := [verdict.output for verdict in verdicts if verdict.choice is None]:
            found = f"{len(unread):,} of its {len(verdicts):,} replies name no grade, such as {unread[0]!r:.80}"
            remedy = f"Let the rubric ask for {_either(self.grades)}, raise max-new-tokens, or add ask-again=true."
            if 2 * len(unread) > len(verdicts) >= _REPLIES_TO_GIVE_UP_AT:
                raise KshotError(f"{found}. {remedy}")
            log.warning(f"The judge: {found}. Those answers get the mean of the other grades. {remedy}")
        return [verdict.choice for verdict in verdicts]


def _grade(reply: str, grades: Sequence[str]) -> int | None:
    """The scale of "4/5" is never the grade. Nor is the best one, where the reply goes on to find fault."""
    if (exact := exact_label(reply, grades)) is not None:
        return exact
    if all(map(is_number, grades)):
        scales = {float(scale) for scale in _SCALE.findall(reply)}
        reply = _SCALE.sub("", reply) if scales <= {float(grades[-1])} else ""
    found = named_label(reply, grades)
    return None if found == len(grades) - 1 and _FAULT.search(reply) else found


def _task(rubric: str, grades: Sequence[str], max_new_tokens: int) -> Definition:
    template = Template(
        preamble=f"Grade the answer below by this rubric.\n\n{rubric}\n\nReply with only {_either(grades)}.",
        input="{case}",
        demonstration="{input}\nGrade: {target}",
        separator="\n\n",
    )
    decoding = Decoding(max_new_tokens=max_new_tokens)
    return Definition.model_validate(
        {"name": JUDGE, "labels": list(grades), "decoding": decoding, "templates": {JUDGE: template}}
    )


def _case(outcome: Outcome) -> str:
    parts = [("input", outcome.text), *(("reference", each) for each in outcome.references)]
    return "\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in [*parts, ("answer", outcome.prediction)])


def _either(grades: Sequence[str]) -> str:
    return f"{', '.join(grades[:-1])} or {grades[-1]}"


def _rubric(given: str, folder: Path | None) -> str:
    """A file's text, or the text given. What looks like a path must be one, so that a slip in it is not the rubric."""
    if re.fullmatch(r"[!-~]+|.*\.(txt|md)", given):
        path = Path(given).expanduser()
        path = folder / path if folder and (folder / path).is_file() else path
        given = decode(read_bytes(path, _LONGEST_RUBRIC), str(path))
    if not given.strip():
        raise KshotError("the rubric is empty. Say in it what makes an answer good.")
    return given.strip()


def _open(settings: ModelSettings) -> Model:
    """In this process alone, also where the run's own model has several."""
    if settings.base_url is not None:
        from kshot.models.server.model import ServerModel

        return ServerModel(replace(settings, key_variable=KEY_VARIABLE))

    from kshot.models.local import LocalModel

    return LocalModel(settings)


@contextmanager
def _blamed() -> Iterator[None]:
    try:
        yield
    except CapReached:
        raise
    except KshotError as error:
        flags = " The judge takes such a flag as an option: judge:model=NAME,option=value." * ("--" in str(error))
        raise KshotError(f"The judge: {error}{flags}") from error
