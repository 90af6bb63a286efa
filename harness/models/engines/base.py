"""What all engines share: the model, and how much to give it at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kshot.models.engines.jobs import Generated, GenerationJob, Scored, ScoringJob

_CPU_BATCH_TOKENS = 1024
_TOKENS_PER_ROW = 64


class Engine(ABC):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.device: torch.device = model.device
        self.end_tokens: list[int] = model.generation_config.eos_token_id or []
        self.batch_tokens = _CPU_BATCH_TOKENS
        if self.device.type == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(self.device)
            self.batch_tokens = gpu_batch_tokens(free_bytes, model.config.get_text_config())

    @property
    def batch_rows(self) -> int:
        """How many sequences may have their keys and values in memory at once."""
        return max(1, self.batch_tokens // _TOKENS_PER_ROW)

    def shrink(self) -> bool:
        """Halve the batches after running out of memory. False if they cannot get any smaller."""
        if self.batch_tokens <= _TOKENS_PER_ROW:
            return False
        self.batch_tokens //= 2
        return True

    def tensor(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return torch.tensor(rows, dtype=torch.long, device=self.device)

    @abstractmethod
    def score(self, jobs: Sequence[ScoringJob]) -> Scored: ...

    @abstractmethod
    def generate(self, jobs: Sequence[GenerationJob]) -> Generated: ...


def gpu_batch_tokens(free_bytes: int, config: Any) -> int:
    """The largest power of two, up to 8,192, whose activations and logits should fit in half of the free memory."""
    bytes_per_token = 4 * (32 * config.hidden_size + 3 * config.vocab_size)
    fitting = max(_TOKENS_PER_ROW, min(8192, free_bytes // 2 // bytes_per_token))
    return int(1 << (fitting.bit_length() - 1))
