"""The attention function that lets one flat row of tokens stand for a trie and for several running generations.

A forward pass is cut into blocks of consecutive tokens. Each block adds its keys and values to a `Memory`, and
attends to that memory alone. So the matrix products run on many tokens at once, while attention stays small.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import causal_mask_function

from kshot.models.engines.blocks import AttentionBlock, Layer, MaskRule

NAME = "kshot-blocks"


class _Pass:
    def __init__(self, blocks: Sequence[AttentionBlock]) -> None:
        self.blocks, self.layers_done = blocks, 0


_current: ContextVar[_Pass] = ContextVar("pass")


def install(model: Any) -> None:
    if model.config.model_type != "gpt_neo":
        model.set_attn_implementation(NAME)
        return
    # GPT-Neo predates transformers' attention interface. Each layer holds a table of what a position may see.
    rules: dict[str, MaskRule] = {}
    for layer in model.transformer.h:
        module = layer.attn.attention
        rule = rules.setdefault(module.attention_type, partial(_look_up, module.bias[0, 0]))
        module._attn = partial(_neo_attention, rule)
    model.config._attn_implementation = NAME


@contextmanager
def in_blocks(blocks: Sequence[AttentionBlock]) -> Iterator[None]:
    """For one forward pass."""
    token = _current.set(_Pass(blocks))
    try:
        yield
    finally:
        _current.reset(token)


def _rule(*, mask_function: MaskRule, **_: Any) -> MaskRule | None:
    """Stands in for a mask. The model's own rule, such as a sliding window, is later applied to true positions."""
    return None if mask_function is causal_mask_function else mask_function  # type: ignore[comparison-overlap]


def _attention(
    _module: Any, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule | None, **options: Any
) -> tuple[Tensor, None]:
    current = _current.get()
    layer = Layer(current.layers_done, rule, options.get("scaling"), options.get("softcap"), options.get("s_aux"))
    current.layers_done += 1
    lengths = [block.length for block in current.blocks]
    parts = zip(current.blocks, *(states[0].split(lengths, dim=1) for states in (query, key, value)), strict=True)
    return torch.cat([block.attend(layer, *states) for block, *states in parts])[None], None


def _neo_attention(rule: MaskRule, query: Tensor, key: Tensor, value: Tensor, _mask: None) -> tuple[Tensor, None]:
    return _attention(None, query, key, value, rule, scaling=1.0)[0].transpose(1, 2), None


def _look_up(table: Tensor, _batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
    return table.to(query.device)[query, key]


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, _rule)
