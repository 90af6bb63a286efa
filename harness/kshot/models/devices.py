"""Where a model runs, and in what precision.

A half-precision model keeps its logits in float32.
GPT-2's logits lie near -100, where bfloat16 has steps of 0.5, so that different labels would often tie.
"""

import os
from typing import Any

import torch
from accelerate import PartialState
from torch import Tensor, nn


def wants_cpu(device: str) -> bool:
    return device == "cpu" or os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")


def device_for(device: str) -> torch.device:
    """This process's GPU as accelerate assigns it (CUDA or Apple's), or else the CPU."""
    found = torch.device("cpu") if wants_cpu(device) else torch.device(PartialState().device)
    if found.type == "cuda":
        # On recent cards torch prefers cuDNN's attention, which builds a plan for each new shape. Ours seldom recur.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return found


def default_dtype(device: str) -> str:
    """bfloat16 on the cards that have it. On most CPUs it is many times slower than float32."""
    on_cuda = not wants_cpu(device) and torch.cuda.is_available()
    return "bfloat16" if on_cuda and torch.cuda.is_bf16_supported(including_emulation=False) else "float32"


class Float32Head(nn.Module):
    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight = nn.Parameter(head.weight.float(), requires_grad=False)
        self.bias = None if head.bias is None else nn.Parameter(head.bias.float(), requires_grad=False)

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states.to(self.weight), self.weight, self.bias)


def widen_head(model: Any) -> None:
    head = model.get_output_embeddings()
    if type(head) is nn.Linear and head.weight.dtype != torch.float32 and not head.weight.is_meta:  # meta: offloaded
        model.set_output_embeddings(Float32Head(head))
