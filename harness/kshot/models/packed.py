"""Linear layers in the forms in which an x86 CPU multiplies them fastest."""

from typing import Any

import torch
from torch import Tensor, nn


def can_pack(weight: Tensor) -> bool:
    return _on_x86(weight) and (weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and has_bfloat16()))


def is_imitated(weight: Tensor) -> bool:
    """Whether its CPU has no instructions to multiply in its type."""
    return _on_x86(weight) and weight.dtype == torch.bfloat16 and not has_bfloat16()


def _on_x86(weight: Tensor) -> bool:
    return bool(
        weight.is_cpu
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    )


def has_bfloat16() -> bool:
    """Whether the CPU multiplies in it, as Zen 4 and Sapphire Rapids do. Others only imitate that, and slowly."""
    return bool(torch.cpu._is_avx512_bf16_supported())


class PackedLinear(nn.Module):
    """For inference. Only oneDNN uses AVX-512 on every maker's CPUs. With AVX2 alone, torch's own is a tenth faster."""

    weight = None  # T5 looks for one, to match its dtype

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        if torch.backends.cpu.get_cpu_capability() == "AVX2":
            self._weight = weight.detach().T.contiguous().T
        else:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 256)
        self._bias = None if bias is None else bias.detach().to(weight.dtype, copy=True)
        self._width, self._dtype = weight.shape[0], weight.dtype

    def forward(self, states: Tensor) -> Tensor:
        states = states.to(self._dtype)
        if not self._weight.is_mkldnn:
            return nn.functional.linear(states, self._weight, self._bias)
        if not states.numel():
            return states.new_empty(*states.shape[:-1], self._width)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(states, self._weight, self._bias, "none", [], "")
        return output


class WidenedLinear(nn.Module):
    """Keeps bfloat16 weights, and multiplies them in float32. That is what bfloat16 instructions compute too."""

    weight = None

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight, self._bias = weight.detach(), None if bias is None else bias.detach().float()

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states.float(), self._weight.float(), self._bias).to(self._weight.dtype)


class FrozenLinear(nn.Module):
    """Passes gradients on to its input, and takes none itself."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self._there, self._back = (
            PackedLinear(layer.weight.to(dtype), layer.bias),
            PackedLinear(layer.weight.T.to(dtype)),
        )

    def forward(self, states: Tensor) -> Tensor:
        output: Tensor = _Through.apply(states, self._there, self._back)  # type: ignore[no-untyped-call]
        return output


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, there: PackedLinear, back: PackedLinear) -> Any:
        context.back = back
        return there(states)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        return context.back(gradients[0].contiguous()), None, None
