"""The engine for models with a state that no mask can branch, such as hybrids with recurrent layers.

It goes through the prompts in sorted order, and copies the model's own cache wherever later prompts branch off.
"""

import copy
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any

import torch

from kshot.models.engines.base import log_probabilities
from kshot.models.engines.jobs import LogProbs, ScoringJob, shared_length
from kshot.models.engines.stock import StockEngine, summed

_WORTH_A_COPY = 16  # tokens


class PrefixEngine(StockEngine):
    @classmethod
    def tokens_read(cls, jobs: Sequence[ScoringJob], config: Any) -> int:
        return super().tokens_read(jobs, config) - sum(start for _, start, _ in _plan(jobs))

    @torch.inference_mode()
    def score(self, jobs: Sequence[ScoringJob]) -> LogProbs:
        caches: dict[int, Any] = {0: None}  # by how much of the current prompt they hold
        for index, start, stops in _plan(jobs):
            prompt, choices = jobs[index]
            caches = {length: cache for length, cache in caches.items() if length <= start}
            for begin, end in pairwise([start, *stops, len(prompt)]):
                output = self._forward(prompt[begin:end], 1, use_cache=True, **self._from(caches[begin], 1))
                caches[end] = output.cache
            sums = log_probabilities(output.logits[0, -1:], [0] * len(choices), [choice[0] for choice in choices])
            longer = sorted((len(choice), at) for at, choice in enumerate(choices) if len(choice) > 1)
            for _, alike in groupby(longer, key=lambda each: each[0]):
                for batch in self._batches([at for _, at in alike]):
                    tokens = self.tensor([choices[at][:-1] for at in batch])
                    logits = self.model(input_ids=tokens, use_cache=True, **self._from(output.cache, len(batch))).logits
                    for at, each in zip(batch, logits, strict=True):
                        sums[at] += summed(each, choices[at][1:])
            yield [(index, sums)]

    def _from(self, cache: Any, rows: int) -> dict[str, Any]:
        """The arguments with which so many rows go on from a cache, and leave it as it is."""
        if cache is None:
            return {}
        cache = copy.deepcopy(cache)
        if rows > 1:
            cache.reorder_cache(self.tensor([[0] * rows])[0])
        return {"cache": cache}


def _plan(jobs: Sequence[ScoringJob]) -> Iterator[tuple[int, int, list[int]]]:
    """Each job's index, the length of the copy that it goes on from, and the lengths at which it leaves copies."""
    order = sorted(range(len(jobs)), key=lambda index: jobs[index].prompt)
    # A prompt's last token is always read, for the logits that follow it.
    shared = [shared_length(jobs[one].prompt[:-1], jobs[other].prompt[:-1]) for one, other in pairwise(order)]
    copies = [0]
    for place, index in enumerate(order):
        copies = [length for length in copies if length <= (shared[place - 1] if place else 0)]
        kept = len(copies)
        for length in sorted(set(accumulate(shared[place:], min))):
            if length >= copies[-1] + _WORTH_A_COPY:
                copies.append(length)
        yield index, copies[kept - 1], copies[kept:]
