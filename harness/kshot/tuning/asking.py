"""Has candidates answer further rows, each from its own model."""

from collections.abc import Sequence
from dataclasses import replace

from kshot.errors import KshotError, log
from kshot.evaluation import evaluator
from kshot.evaluation.runner import Runner
from kshot.evaluation.trials import requests
from kshot.lists import grouped
from kshot.models.base import Answer, Model, Request
from kshot.models.server.refusals import TooLong
from kshot.results.cautions import about_replies
from kshot.tasks.metrics import load_metrics
from kshot.tuning.candidates import Candidate
from kshot.tuning.grid import LONG_KS

_TIMED_ROWS = 5  # that a local model answers one by one


class Asking:
    """With `timed`, a local model's latency is measured too, which costs it a little speed."""

    def __init__(self, runner: Runner, timed: bool) -> None:
        self._runner, self._timed = runner, timed
        self.answers: dict[Candidate, dict[Request, Answer]] = {}
        self.too_long: set[Candidate] = set()  # long prompts that a server has refused

    @property
    def asked(self) -> set[tuple[Model, Request]]:
        return {(candidate.model, request) for candidate, answers in self.answers.items() for request in answers}

    def advance(self, candidates: Sequence[Candidate], rows: int, droppable: bool = True) -> None:
        """Bring each up to so many rows. A model gets its candidates' requests together, so that it can share work."""
        behind = [candidate for candidate in candidates if len(candidate.replies) < rows]
        for candidate in behind:
            if self._timed and not candidate.model.is_served:
                for row in range(len(candidate.replies), min(rows, _TIMED_ROWS)):
                    self._ask([candidate], row + 1)

        def batch(candidate: Candidate) -> object:
            return candidate if droppable and candidate.point.k >= LONG_KS[0] else candidate.model

        for key, own in grouped(behind, batch).items():
            try:
                if key is own[0] and not own[0].replies:  # one request shows whether it fits, and warms a cache
                    self._ask(own, 1)
                self._ask(own, rows)
            except TooLong:
                if key is not own[0]:
                    raise
                log.info(f"A prompt with k = {own[0].point.k} is too long for {own[0].model.identity.name}.")
                self.too_long.add(own[0])

    def check_replies(self, candidates: Sequence[Candidate], tolerated: float) -> None:
        """Stop the tuning if each has more failed replies than are `tolerated`."""
        tried = [candidate for candidate in candidates if candidate.replies]
        best = min(reversed(tried), key=lambda candidate: candidate.failures, default=None)
        if best is None or best.failures <= tolerated:
            return
        trial = best.trial.part(0, len(best.replies))
        unjudged = replace(trial, task=replace(trial.task, metrics=load_metrics("exact-match", None)))
        causes = " ".join(about_replies(evaluator.record_of(unjudged, self.answers[best], best.model)))
        raise KshotError(
            f"Under every candidate most of the model's replies gave no answer, so there is no verdict. {causes}"
        )

    def _ask(self, candidates: Sequence[Candidate], rows: int) -> None:
        due = [candidate for candidate in candidates if len(candidate.replies) < rows]
        parts = {candidate: candidate.trial.part(len(candidate.replies), rows) for candidate in due}
        answers = self._runner.answer(list(parts.values()), due[0].model) if due else {}
        for candidate, part in parts.items():
            candidate.note(part, answers)
            self.answers.setdefault(candidate, {}).update((request, answers[request]) for request in requests([part]))
