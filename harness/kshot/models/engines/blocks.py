"""The kinds of block in a forward pass: a stretch of a trie, and the newest tokens of running generations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from kshot.models.engines.trie import Ints, Trie

MaskRule = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""One of transformers' mask functions: given a batch, a head and two positions, whether the first sees the second."""

_SLOTS_AT_A_TIME = 128


class Layer(NamedTuple):
    """How one layer attends."""

    number: int
    rule: MaskRule | None
    scale: float | None
    softcap: float | None
    sinks: Tensor | None  # a logit for each head, which takes a share of the attention and adds nothing


class Memory:
    """Each layer's keys and values, on its device, in the shape (rows, heads, slots, width)."""

    def __init__(self) -> None:
        self._rows, self._slots = 1, 0
        self._layers: dict[int, list[Tensor]] = {}

    def reserve(self, rows: int, slots: int) -> None:
        self._rows = max(self._rows, 1 << (rows - 1).bit_length())
        self._slots = max(self._slots, slots + -slots % _SLOTS_AT_A_TIME)

    def layer(self, index: int, *like: Tensor) -> list[Tensor]:
        held = self._layers.get(index, [])
        if not held or (held[0].shape[0], held[0].shape[2]) != (self._rows, self._slots):
            # Zeros, since a mask does not hide a slot that holds NaN.
            self._layers[index] = [each.new_zeros(self._rows, len(each), self._slots, each.shape[2]) for each in like]
            for old, new in zip(held, self._layers[index], strict=False):
                new[: len(old), :, : old.shape[2]] = old
        return self._layers[index]

    @torch.inference_mode()
    def move(self, source: int, target: int) -> None:
        """Copy one row over another."""
        for held in self._layers.values():
            for states in held:
                states[target] = states[source]


class AttentionBlock(ABC):
    """`sees` has the shape (rows, queries, slots), and the positions of the queries and the slots broadcast to it."""

    def __init__(self, length: int, sees: Tensor, positions: tuple[Tensor, Tensor]) -> None:
        self.length, self._sees, self._positions = length, sees, positions
        self._masks: dict[tuple[object, ...], Tensor] = {}

    @abstractmethod
    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """From the shape (heads, length, width) to (length, heads, width)."""

    def _attend(self, layer: Layer, query: Tensor, held: Sequence[Tensor]) -> Tensor:
        """The query and the result have the shape (rows, heads, queries, width)."""
        rows, _, slots = self._sees.shape
        keys, values = (states[:rows, :, :slots] for states in held)
        # Query heads that share a key head are stacked as further queries, which every device's fused kernel accepts.
        stacked = query.reshape(rows, keys.shape[1], -1, query.shape[3])
        mask = self._mask(layer.rule, query.shape[1] // keys.shape[1], query)
        if layer.softcap is None and layer.sinks is None:
            output = scaled_dot_product_attention(stacked, keys, values, mask, scale=layer.scale)
        else:
            output = _weights(layer, stacked, keys, mask) @ values
        return output.reshape(*query.shape[:3], -1)

    def _mask(self, rule: MaskRule | None, repeats: int, like: Tensor) -> Tensor:
        if (kind := (rule, repeats, like.device, like.dtype)) not in self._masks:
            first = self._sees.new_zeros((), dtype=torch.long)
            sees = self._sees if rule is None else self._sees & rule(first, first, *self._positions)
            self._masks[kind] = torch.where(sees, 0.0, -torch.inf).to(like)[:, None].repeat(1, 1, repeats, 1)
        return self._masks[kind]


class TrieBlock(AttentionBlock):
    """Consecutive nodes, whose keys and values go after those of their ancestors in a memory of one row."""

    def __init__(self, memory: Memory, trie: Trie, stored: Ints, length: int, device: torch.device) -> None:
        nodes, ends, depths = torch.from_numpy(np.stack([stored, trie.ends[stored], trie.depths[stored]])).to(device)
        new = nodes[None, -length:, None]
        super().__init__(length, (nodes <= new) & (new < ends), (depths[-length:, None], depths))
        memory.reserve(1, len(stored))
        self._memory, self._slots, self._device = memory, slice(len(stored) - length, len(stored)), device
        self._copies: list[tuple[Memory, int, int, Tensor]] = []

    def then_copy(self, slots: Ints, memory: Memory, row: int, first: int) -> None:
        """After each layer's attention, copy these slots to a row of a memory, from its slot `first` on."""
        memory.reserve(row + 1, first + len(slots))
        self._copies.append((memory, row, first, torch.from_numpy(slots).to(self._device)))

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        held = self._memory.layer(layer.number, key, value)
        held[0][0, :, self._slots], held[1][0, :, self._slots] = key, value
        output = self._attend(layer, query[None], held)
        for memory, row, first, slots in self._copies:
            for source, target in zip(held, memory.layer(layer.number, key, value), strict=True):
                target[row, :, first : first + len(slots)] = source[0].index_select(1, slots.to(key.device))
        return output[0].transpose(0, 1)


class OutputsBlock(AttentionBlock):
    """A few new positions for each of a memory's first rows. They attend in one call, padded to the most of any row."""

    def __init__(self, memory: Memory, spans: Sequence[range], device: torch.device) -> None:
        places = [(row, at, position) for row, span in enumerate(spans) for at, position in enumerate(span)]
        self._places = torch.tensor(places, device=device).T
        lengths, slots = np.array([len(span) for span in spans]), max(span.stop for span in spans)
        # Padding repeats a row's last token.
        padded = (lengths.cumsum() - lengths)[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        self._padded = torch.from_numpy(padded).to(device)
        queries, keys = self._places[2][self._padded, None], torch.arange(slots, device=device)
        super().__init__(len(places), keys <= queries, (queries, keys))
        memory.reserve(len(spans), slots)
        self._memory = memory

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        rows, columns, positions = self._places.to(key.device)
        held = self._memory.layer(layer.number, key, value)
        held[0][rows, :, positions], held[1][rows, :, positions] = key.transpose(0, 1), value.transpose(0, 1)
        return self._attend(layer, query[:, self._padded.to(key.device)].transpose(0, 1), held)[rows, :, columns]


class RowBlock(AttentionBlock):
    """A few new positions for one row of a memory. On a CPU, a call for each row costs less than padding does."""

    def __init__(self, memory: Memory, row: int, span: range) -> None:
        # In bfloat16, torch takes three times as long for one query as for two, so a lone query is doubled.
        queries, keys = torch.tensor([*span] * (2 if len(span) == 1 else 1))[None, :, None], torch.arange(span.stop)
        super().__init__(len(span), keys <= queries, (queries, keys))
        memory.reserve(row + 1, span.stop)
        self._memory, self._row, self._span = memory, row, span

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys, values = (states[self._row, None] for states in self._memory.layer(layer.number, key, value))
        keys[0, :, self._span.start : self._span.stop], values[0, :, self._span.start : self._span.stop] = key, value
        queries = query[None].expand(-1, -1, self._sees.shape[1], -1)
        return self._attend(layer, queries, (keys, values))[0, :, : self.length].transpose(0, 1)


def _weights(layer: Layer, query: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """Attention's weights, for the layers that no fused kernel serves."""
    scores = (query @ keys.mT).float() * (layer.scale or query.shape[3] ** -0.5)
    if layer.softcap is not None:
        scores = (scores / layer.softcap).tanh_() * layer.softcap
    scores += mask
    if layer.sinks is None:
        return scores.softmax(-1).to(query.dtype)
    sinks = layer.sinks.view(query.shape[1], -1, 1)
    sinks = sinks.repeat_interleave(query.shape[2] // sinks.shape[1], dim=1).expand(len(query), -1, -1, -1)
    return torch.cat([scores, sinks], dim=-1).softmax(-1)[..., :-1].to(query.dtype)
