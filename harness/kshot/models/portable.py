"""An encoder for ONNX Runtime, which needs no torch and no network, and the conversion of a torch module to one.

Its network takes the token ids of texts of one length, so there is no padding to mask, and gives a vector for each.
"""

import io
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kshot.errors import KshotError, first_line
from kshot.lists import grouped
from kshot.plugin.ranking import Vectors

Tokens = tuple[list[int], list[tuple[int, int]]]
"""A text's ids, and the characters that each token spans."""

_TOKENS_PER_PASS = 2048


class Portable:
    """`network` is an ONNX file, and `tokenizer` a tokenizer.json. Any number of threads may call it at once."""

    def __init__(self, network: bytes, tokenizer: bytes, special_as_text: bool = False) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)  # 0 is one for each core
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # an idle server would burn a core
        options.enable_cpu_mem_arena, options.log_severity_level = False, 3
        try:
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_buffer(tokenizer)
        except Exception as error:  # both libraries raise kinds of their own
            raise KshotError(
                f"Cannot load a selector's encoder: {first_line(error)} Save the selector again."
            ) from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = special_as_text

    def tokens(self, text: str, most: int, framed: bool = True) -> Tokens:
        """At most so many, with the model's start and end tokens if `framed`."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        encoding.truncate(max(0, most - framed * self._tokenizer.num_special_tokens_to_add(False)))
        encoding = self._tokenizer.post_process(encoding) if framed else encoding
        return encoding.ids, encoding.offsets

    def vectors(self, ids: Sequence[list[int]]) -> Vectors:
        found: dict[int, Vectors] = {}
        for length, rows in grouped(range(len(ids)), lambda row: len(ids[row])).items():
            step = max(1, _TOKENS_PER_PASS // max(length, 1))
            for part in (rows[start : start + step] for start in range(0, len(rows), step)):
                (vectors,) = self._session.run(None, {"ids": np.array([ids[row] for row in part], dtype=np.int64)})
                found |= zip(part, vectors, strict=True)
        return np.array([found[row] for row in range(len(ids))], dtype=np.float32)


def converted(module: Any, embed: Callable[[Any], Any], example: list[int]) -> bytes:
    """The ONNX file of `embed`, which uses the weights of the torch `module` on a batch of ids."""
    import torch

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, ids: torch.Tensor) -> Any:
            return embed(ids)

    ids, file = torch.tensor([example] * 2, device=next(module.parameters()).device), io.BytesIO()
    axes = {"ids": {0: "texts", 1: "tokens"}}
    with warnings.catch_warnings(action="ignore"):  # its warnings are of what may differ, and the result is checked
        torch.onnx.export(Network().eval(), (ids,), file, input_names=["ids"], dynamic_axes=axes, dynamo=False)  # type: ignore[arg-type]
    return file.getvalue()
