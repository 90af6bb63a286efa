"""Named encoders that begin as copies of one pretrained model, and the weights by which they come to differ."""

import copy
import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self, cast

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, AutoTokenizer

from kshot.checkpoints.manifest import Architecture, Base, Weights
from kshot.checkpoints.passages import passage_ids
from kshot.errors import KshotError
from kshot.models.location import NO_FETCHED_CODE, Location, loading, locate
from kshot.models.packed import FrozenLinear, can_pack
from kshot.models.portable import Tokens, converted
from kshot.models.vectors import finite
from kshot.plugin import Passage
from kshot.plugin.ranking import Vectors

_TOKENS_PER_PASS = {"cpu": 384}  # short passes need less padding, and a CPU gains nothing from long ones
_TOKENS_PER_PASS_ON_A_GPU = 16_384
_UNUSED = "pooler."  # some encoders have none stored, and would get a random one


class Towers(nn.Module):
    checkpointing = False  # keep no activations for the gradient, but compute them again, one pass at a time

    def __init__(self, architecture: Architecture, dropout: float = 0.0, location: Location | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        location = location or locate(architecture.encoder)
        with loading(architecture.encoder):
            self._tokenizer: Any = AutoTokenizer.from_pretrained(location.path, revision=location.commit)
            encoder = AutoModel.from_pretrained(
                location.path, revision=location.commit, dtype=torch.float32, **NO_FETCHED_CODE
            )
        if encoder.config.is_encoder_decoder or self._tokenizer.pad_token is None:
            raise KshotError(f"{architecture.encoder} is not a text encoder. Give one of BERT's kind.")
        self.length = min(architecture.max_length, self._tokenizer.model_max_length)
        self.length = min(self.length, getattr(encoder.config, "max_position_embeddings", self.length))
        self.base = Base(revision=location.revision, fingerprint=_fingerprint(encoder, self._tokenizer))
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout
        self.towers = nn.ModuleList(_tower(encoder, architecture.rank) for _ in architecture.towers)

    def place(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Self:
        """Move to the device for good. On a CPU, the frozen layers under the adapters are packed for speed.

        A `dtype` of bfloat16 is for training under a CPU's autocast.
        """
        self.to(device)
        if dtype == torch.bfloat16:
            for tower in self.towers:
                cast("Any", tower).set_attn_implementation("eager")  # the fused kernel is slow in that type
        packed: dict[Tensor, FrozenLinear] = {}
        for adapter in [module for module in self.modules() if isinstance(module, LoraLayer)]:
            if isinstance(layer := adapter.base_layer, nn.Linear) and can_pack(layer.weight):
                adapter.base_layer = packed[layer.weight] = packed.get(layer.weight) or FrozenLinear(layer, dtype)
                adapter.cast_input_dtype_enabled = False
        return self

    def forward(self, passages: Mapping[str, Sequence[Passage]]) -> dict[str, Tensor]:
        """For each tower named, a vector per passage."""
        return {tower: self._embed(tower, each) for tower, each in passages.items()}

    @torch.inference_mode()
    def encode(self, tower: str, passages: Sequence[Passage]) -> Vectors:
        self.eval()
        remedy = "Check its weights, or train with a lower --learning-rate."
        return finite(self._embed(tower, passages).cpu().numpy(), f"made from {self.architecture.encoder}", remedy)

    def converted(self) -> tuple[dict[str, bytes], bytes]:
        """Each tower's network for ONNX Runtime, and their tokenizer.json. The towers must not have been placed."""

        def embed(tower: nn.Module, ids: Tensor) -> Tensor:
            vectors = self._pool(tower, ids, torch.ones_like(ids))
            return nn.functional.normalize(vectors) if self.architecture.normalise else vectors

        example, towers = (
            self._tokenizer.encode("an example of a text"),
            zip(self.architecture.towers, self.towers, strict=True),
        )
        networks = {name: converted(tower, partial(embed, tower), example) for name, tower in towers}
        return networks, self._tokenizer.backend_tokenizer.to_str().encode()

    def weights(self, towers: Collection[str] | None = None) -> dict[str, Tensor]:
        """What training changes, in these towers or in all. Loading it into new towers gives these towers."""
        return {name: weight.detach().cpu().clone() for name, weight in self._trainable(towers).items()}

    def load(self, weights: Mapping[str, Tensor]) -> None:
        own, given = self._trainable(), Weights.split(weights).towers
        if {name: each.shape for name, each in own.items()} != {name: each.shape for name, each in given.items()}:
            raise ValueError("its weights do not fit its towers")
        for name, weight in own.items():
            weight.data.copy_(given[name])

    def _trainable(self, towers: Collection[str] | None = None) -> dict[str, nn.Parameter]:
        """Under names of our own, so that stored weights outlast a change in peft's."""
        return {
            f"{name}.{key.replace('.default.', '.')}": weight
            for name, tower in zip(self.architecture.towers, self.towers, strict=True)
            if towers is None or name in towers
            for key, weight in tower.named_parameters()
            if weight.requires_grad
        }

    def _embed(self, name: str, passages: Sequence[Passage]) -> Tensor:
        """Each distinct passage once, in passes of like length."""
        tower = self.towers[self.architecture.towers.index(name)]
        device = next(tower.parameters()).device
        room = _TOKENS_PER_PASS.get(device.type, _TOKENS_PER_PASS_ON_A_GPU)
        tokens = {passage: passage_ids(passage, self._tokens, self.length) for passage in dict.fromkeys(passages)}
        order = sorted(tokens, key=lambda passage: -len(tokens[passage]))
        parts, start = [], 0
        while start < len(order):
            count = max(1, room // len(tokens[order[start]]))
            ids = [torch.tensor(tokens[passage]) for passage in order[start : start + count]]
            parts.append(self._pooled(tower, ids, device))
            start += count
        row = {passage: at for at, passage in enumerate(order)}
        vectors = torch.cat(parts)[[row[passage] for passage in passages]]
        return nn.functional.normalize(vectors) if self.architecture.normalise else vectors

    def _pooled(self, tower: nn.Module, ids: list[Tensor], device: torch.device) -> Tensor:
        padded = nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=self._tokenizer.pad_token_id)
        mask = (torch.arange(padded.shape[1]) < torch.tensor([len(each) for each in ids])[:, None]).to(device)
        pool = partial(checkpoint, self._pool, use_reentrant=False) if self.checkpointing else self._pool
        return pool(tower, padded.to(device), mask)

    def _pool(self, tower: nn.Module, ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = tower(input_ids=ids, attention_mask=mask.long()).last_hidden_state.float()
        if self.architecture.pooling == "cls":
            return states[:, 0]
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)

    def _tokens(self, text: str, most: int, framed: bool = True) -> Tokens:
        options = {"split_special_tokens": True, "truncation": True, "max_length": most, "add_special_tokens": framed}
        found = self._tokenizer(text, return_offsets_mapping=not framed, **options)
        return found["input_ids"], found.get("offset_mapping", [])


def _tower(encoder: nn.Module, rank: int) -> nn.Module:
    if not rank:
        tower = copy.deepcopy(encoder)
        for name, weight in tower.named_parameters():
            weight.requires_grad_(not name.startswith(_UNUSED))
        return tower
    tower = copy.deepcopy(encoder, {id(weight): weight for weight in encoder.parameters()})  # frozen, so shared
    linear = [name for name, each in tower.named_modules() if isinstance(each, nn.Linear) and _UNUSED not in name]
    adapted: nn.Module = inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), tower)
    return adapted


def _fingerprint(encoder: nn.Module, tokenizer: Any) -> str:
    """Of the values alone, in no order, so that it outlasts a renaming of layers in transformers."""
    weights = (each for name, each in encoder.named_parameters() if not name.startswith(_UNUSED))
    hashes = sorted(hashlib.sha256(weight.detach().contiguous().numpy().data).hexdigest() for weight in weights)
    return hashlib.sha256(json.dumps([hashes, sorted(tokenizer.get_vocab().items())]).encode()).hexdigest()
