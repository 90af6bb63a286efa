"""Engines that use a model just as transformers gives it, for the models that the tree does not suit."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import StoppingCriteriaList

from kshot.models.engines.base import Engine, log_probabilities
from kshot.models.engines.jobs import Generated, GenerationJob, LogProbs, ScoringJob
from kshot.models.engines.swaps import swap_kernels


class StockEngine(Engine):
    """Generates in padded batches."""

    def generate(self, jobs: Sequence[GenerationJob]) -> Generated:
        # With one cap to a batch, no row is ever pushed past the context by another's.
        order = sorted(range(len(jobs)), key=lambda index: (jobs[index].max_new_tokens, len(jobs[index].prompt)))
        for _, group in groupby(order, key=lambda index: jobs[index].max_new_tokens):
            for batch in self._batches(list(group)):
                yield list(zip(batch, self._generate([jobs[index] for index in batch]), strict=True))

    def _generate(self, jobs: Sequence[GenerationJob]) -> list[list[int]]:
        outputs: list[list[int]] = [[] for _ in jobs]
        done = [False] * len(jobs)

        def collect(tokens: Tensor, _scores: Any, **_: Any) -> Tensor:
            for row, token in enumerate(tokens[:, -1].tolist()):
                if token in self.end_tokens:
                    done[row] = True
                elif not done[row]:
                    outputs[row].append(token)
                    done[row] = jobs[row].stopped(outputs[row])
            return torch.tensor(done, device=tokens.device)

        self.model.generate(
            **self._generation_inputs([job.prompt for job in jobs]),
            max_new_tokens=jobs[0].max_new_tokens,
            stopping_criteria=StoppingCriteriaList([collect]),
        )
        return outputs

    def _generation_inputs(self, prompts: Sequence[list[int]]) -> dict[str, Tensor]:
        tokens, mask = self._padded([prompt[::-1] for prompt in prompts])
        return {"input_ids": tokens.flip(1), "attention_mask": mask.flip(1)}

    def _batches(self, indices: list[int]) -> Iterator[list[int]]:
        size = max(1, self.batch_rows // 2)  # the stock cache is copied as it grows
        return (indices[start : start + size] for start in range(0, len(indices), size))

    def _padded(self, rows: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """The rows padded on the right, and which of their tokens are real."""
        width = max(map(len, rows))
        tokens = self.tensor([row + [0] * (width - len(row)) for row in rows])
        return tokens, self.tensor([[1] * len(row) + [0] * (width - len(row)) for row in rows])

    def _forward(self, tokens: list[int], logits_wanted: int, **options: Any) -> Any:
        if "logits_to_keep" in inspect.signature(self.model.forward).parameters:
            options["logits_to_keep"] = logits_wanted
        return self.model(input_ids=self.tensor([tokens]), **options)


class PlainEngine(StockEngine):
    """One whole sequence at a time. It is right for any causal model, and the others are checked against it."""

    @classmethod
    def tokens_read(cls, jobs: Sequence[ScoringJob], config: Any) -> int:
        return sum(len(prompt) + len(choice) - 1 for prompt, choices in jobs for choice in choices)

    def score(self, jobs: Sequence[ScoringJob]) -> LogProbs:
        for index, (prompt, choices) in enumerate(jobs):
            yield [(index, [self._score(prompt, choice) for choice in choices])]

    @torch.inference_mode()
    def _score(self, prompt: list[int], choice: list[int]) -> float:
        logits = self._forward(prompt + choice[:-1], len(choice), use_cache=False).logits
        return summed(logits[0, -len(choice) :], choice)

    def _batches(self, indices: list[int]) -> Iterator[list[int]]:
        return ([index] for index in indices)


class EncoderDecoderEngine(StockEngine):
    """Encodes the prompt once. The decoder starts from `opening`, the tokens that it expects before any text."""

    def __init__(self, model: Any, opening: list[int]) -> None:
        super().__init__(model)
        if model.config.model_type == "t5":  # others may read their layers' weights directly
            swap_kernels(model)
        self._opening = [model.generation_config.decoder_start_token_id, *opening]

    def score(self, jobs: Sequence[ScoringJob]) -> LogProbs:
        return ([(index, self._score(job))] for index, job in enumerate(jobs))

    @torch.inference_mode()
    def _score(self, job: ScoringJob) -> list[float]:
        encoded = self.model.get_encoder()(input_ids=self.tensor([job.prompt])).last_hidden_state
        sums = []
        for batch in self._batches(list(range(len(job.choices)))):
            tokens, _ = self._padded([self._opening + job.choices[index][:-1] for index in batch])
            states = (encoded.expand(len(batch), -1, -1),)
            logits = self.model(encoder_outputs=states, decoder_input_ids=tokens, use_cache=False).logits
            sums += [summed(logits[row, len(self._opening) - 1 :], job.choices[at]) for row, at in enumerate(batch)]
        return sums

    def _generation_inputs(self, prompts: Sequence[list[int]]) -> dict[str, Tensor]:
        tokens, mask = self._padded(prompts)
        opening = self.tensor([self._opening] * len(prompts))
        return {"input_ids": tokens, "attention_mask": mask, "decoder_input_ids": opening}


def summed(logits: Tensor, tokens: list[int]) -> float:
    """The log-probability of the tokens, each predicted by one of the first rows of logits."""
    return sum(log_probabilities(logits[: len(tokens)], range(len(tokens)), tokens))
