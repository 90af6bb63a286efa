"""Replacements for a stock model's modules that give the same values sooner."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from kshot.models.devices import Float32Head
from kshot.models.packed import PackedLinear, WidenedLinear, can_pack, is_imitated

# The usual names of the parts of a layer that come after its keys and values.
_AFTER_ATTENTION = (
    *("attn.c_proj", "attn.attention.out_proj", "attention.dense", "self_attn.o_proj", "self_attn.out_proj"),
    *("self_attn.dense", "mlp", "fc1", "fc2"),
)


class ReadRows:
    """The positions of the coming pass whose logits will be read."""

    rows: Tensor


def speed_up(model: Any, read: ReadRows) -> None:
    swap_kernels(model)
    lists = [module for module in model.get_decoder().modules() if isinstance(module, nn.ModuleList)]
    last = next(each for each in lists if len(each) == model.config.get_text_config().num_hidden_layers)[-1]
    for name, module in list(last.named_modules()):
        if name in _AFTER_ATTENTION and not hasattr(module, "experts"):  # experts take and give more than states
            last.set_submodule(name, _OnlyReadRows(module, read))


def swap_kernels(model: Any) -> None:
    capped = getattr(model.config.get_text_config(), "final_logit_softcapping", None)
    head = None if capped else model.get_output_embeddings()
    for name in [name for name, _ in model.named_modules()]:
        module = model.get_submodule(name)
        if type(module) is NewGELUActivation:
            model.set_submodule(name, _SigmoidGELU() if model.device.type == "cpu" else nn.GELU(approximate="tanh"))
        elif type(module) in (nn.Linear, Conv1D, Float32Head) and can_pack(module.weight):
            model.set_submodule(name, _packed(module, centre=module is head))
        elif type(module) in (nn.Linear, Conv1D) and is_imitated(module.weight):
            model.set_submodule(name, WidenedLinear(_weight_of(module), module.bias))


def _weight_of(layer: Any) -> Tensor:
    weight: Tensor = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
    return weight


def _packed(layer: Any, centre: bool) -> PackedLinear:
    weight = _weight_of(layer)
    if centre:  # moves all logits alike, which changes no probability; GPT-2's lie near -100 and round badly
        weight = weight - weight.mean(dim=0)
    return PackedLinear(weight, layer.bias)


class _SigmoidGELU(nn.Module):
    """GELU's tanh form, through (1 + tanh z) / 2 = sigmoid(2z). On a CPU it takes half the time of torch's own."""

    def forward(self, x: Tensor) -> Tensor:
        slope = 2 * math.sqrt(2 / math.pi)
        return torch.addcmul(x.new_tensor(slope), x, x, value=slope * 0.044715).mul_(x).sigmoid_().mul_(x)


class _OnlyReadRows(nn.Module):
    """No later layer attends to the last one's output, so it is needed only where logits are read."""

    def __init__(self, module: nn.Module, read: ReadRows) -> None:
        super().__init__()
        self.module, self._read = module, read

    def forward(self, states: Tensor) -> Tensor:
        rows = self._read.rows.unique()
        # Some architectures cannot reshape an empty input.
        rows = rows if len(rows) else rows.new_zeros(1)
        computed: Tensor = self.module(states[..., rows, :])
        output = computed.new_zeros(*states.shape[:-1], computed.shape[-1])
        output[..., rows, :] = computed
        return output
