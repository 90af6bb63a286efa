"""The tree for models such as Phi-3, whose rotary frequencies all change once a sequence is longer than a limit.

The model looks at the largest position of a whole pass. So sequences within the limit and beyond it go separately.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from kshot.models.engines.blocks import Memory, OutputsBlock
from kshot.models.engines.jobs import Generated, GenerationJob, LogProbs, ScoringJob
from kshot.models.engines.tree import Step, TreeEngine


def rope_limit(config: Any) -> int | None:
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return int(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else None


class LongRopeEngine(TreeEngine):
    _beyond = False  # whether the sequences now running are beyond the limit

    def score(self, jobs: Sequence[ScoringJob]) -> LogProbs:
        sums: list[dict[int, float]] = [{} for _ in jobs]
        for beyond in (False, True):
            (places, parts), self._beyond = _side(jobs, self._limit, beyond), beyond
            for step in super().score(parts) if parts else ():
                for part, logprobs in step:
                    sums[places[part][0]].update(zip(places[part][1], logprobs, strict=True))
                whole = [index for part, _ in step if len(sums[index := places[part][0]]) == len(jobs[index].choices)]
                yield [(index, [sums[index][at] for at in sorted(sums[index])]) for index in whole]

    def generate(self, jobs: Sequence[GenerationJob]) -> Generated:
        """An output that reaches the limit is read again from its prompt on, with the other frequencies."""
        room = [min(job.max_new_tokens, self._limit + 1 - len(job.prompt)) for job in jobs]
        written: dict[int, list[int]] = {index: [] for index in range(len(jobs)) if room[index] < 1}
        within = {index: job._replace(max_new_tokens=room[index]) for index, job in enumerate(jobs) if room[index] > 0}
        for step in self._generate(within, beyond=False):
            for index, tokens in step:
                if len(tokens) == room[index] < jobs[index].max_new_tokens and not jobs[index].stopped(tokens):
                    written[index] = tokens
            yield [(index, tokens) for index, tokens in step if index not in written]
        for step in self._generate({index: _after(jobs[index], written[index]) for index in written}, beyond=True):
            yield [(index, written[index] + tokens) for index, tokens in step]

    def _generate(self, jobs: dict[int, GenerationJob], beyond: bool) -> Generated:
        indices, self._beyond = list(jobs), beyond
        for step in super().generate(list(jobs.values())) if jobs else ():
            yield [(indices[at], tokens) for at, tokens in step]

    @property
    def _limit(self) -> int:
        return rope_limit(self.model.config) or 0

    def _logits(self, step: Step, rows: list[int]) -> Tensor:
        if self._beyond:  # a lone token past the limit switches the frequencies for the whole pass
            block = OutputsBlock(Memory(), [range(1)], self.device)
            step.add(block, [0], [self._limit])
        return super()._logits(step, rows)

    @classmethod
    def tokens_read(cls, jobs: Sequence[ScoringJob], config: Any) -> int:
        sides = (_side(jobs, rope_limit(config) or 0, beyond)[1] for beyond in (False, True))
        return sum(TreeEngine.tokens_read(side, config) for side in sides)


def _side(jobs: Sequence[ScoringJob], limit: int, beyond: bool) -> tuple[list[tuple[int, list[int]]], list[ScoringJob]]:
    """The jobs with only their choices on one side of the limit, and where each job and choice came from."""
    places = []
    for index, (prompt, choices) in enumerate(jobs):
        if kept := [at for at, choice in enumerate(choices) if (len(prompt) + len(choice) - 1 > limit) == beyond]:
            places.append((index, kept))
    return places, [ScoringJob(jobs[index].prompt, [jobs[index].choices[at] for at in kept]) for index, kept in places]


def _after(job: GenerationJob, written: list[int]) -> GenerationJob:
    return GenerationJob(
        job.prompt + written, job.max_new_tokens - len(written), lambda tokens: job.stopped([*written, *tokens])
    )
