"""What all engines share: the model, and how much to give it at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kshot.models.engines.jobs import Generated, GenerationJob, LogProbs, ScoringJob

_FEWEST_TOKENS = 64


class Engine(ABC):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.device: torch.device = model.device
        self.end_tokens: list[int] = model.generation_config.eos_token_id or []
        self.batch_tokens = 512
        self.batch_rows = 16  # sequences that may have their keys and values in memory at once
        if self.device.type == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(self.device)
            self.batch_tokens = gpu_batch_tokens(free_bytes, model.config.get_text_config())
            self.batch_rows = self.batch_tokens // _FEWEST_TOKENS

    def shrink(self) -> bool:
        """Halve the batches after running out of memory. False if they cannot get any smaller."""
        before = self.batch_tokens, self.batch_rows
        self.batch_tokens, self.batch_rows = max(_FEWEST_TOKENS, self.batch_tokens // 2), max(1, self.batch_rows // 2)
        return (self.batch_tokens, self.batch_rows) != before

    @classmethod
    def tokens_read(cls, jobs: Sequence[ScoringJob], config: Any) -> int:
        """How many tokens `score` gives to a model of this configuration."""
        return sum(len(prompt) + sum(len(choice) - 1 for choice in choices) for prompt, choices in jobs)

    def tensor(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return torch.tensor(rows, dtype=torch.long, device=self.device)

    @abstractmethod
    def score(self, jobs: Sequence[ScoringJob]) -> LogProbs: ...

    @abstractmethod
    def generate(self, jobs: Sequence[GenerationJob]) -> Generated: ...


def log_probabilities(logits: Tensor, rows: Any, tokens: Any) -> list[float]:
    """Of each token, under its row of logits.

    Not log_softmax: on a CPU its sum over a large vocabulary loses the small terms, which inflates every token's value.
    """
    logits = logits.float()
    return (logits[rows, tokens] - logits.logsumexp(-1)[rows]).tolist()


def gpu_batch_tokens(free_bytes: int, config: Any) -> int:
    """The largest power of two, up to 8,192, whose activations and logits should fit in half of the free memory."""
    bytes_per_token = 4 * (32 * config.hidden_size + 3 * config.vocab_size)
    fitting = max(_FEWEST_TOKENS, min(8192, free_bytes // 2 // bytes_per_token))
    return int(1 << (fitting.bit_length() - 1))
