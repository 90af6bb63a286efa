"""Models with random weights, and a tokenizer learnt from the built-in data, so that nothing is downloaded."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, GPT2Tokenizer

from kshot.loading.builtin import read_builtin

WINDOW = 48  # also the length beyond which long-rope changes its frequencies


class Shape(NamedTuple):
    width: int
    layers: int
    heads: int
    vocabulary: int


def learn_tokenizer(vocabulary: int) -> Any:
    texts = [row["text"] for name in ("sst5", "trec") for row in read_builtin(name).rows]
    blank = GPT2Tokenizer(pad_token="<|endoftext|>")
    return blank.train_new_from_iterator([texts], vocabulary, show_progress=False)


def options_by_type(shape: Shape) -> dict[str, dict[str, Any]]:
    """What each architecture needs beside its shape. Among them they reach every fast engine and kind of attention."""
    head, experts = shape.width // shape.heads, {"num_local_experts": 4, "intermediate_size": shape.width}
    factors = {"short_factor": [1.0] * (head // 2), "long_factor": [4.0] * (head // 2)}
    return {
        "llama": {},
        "gemma2": {"sliding_window": WINDOW, "query_pre_attn_scalar": head},
        "mixtral": experts,
        "phi3": {"original_max_position_embeddings": WINDOW, "rope_parameters": {"rope_type": "longrope", **factors}},
        "qwen3_5_text": {
            "layer_types": ["linear_attention", "full_attention"] * (shape.layers // 2),
            **{"linear_num_key_heads": shape.heads, "linear_num_value_heads": shape.heads},
            **{"linear_key_head_dim": head, "linear_value_head_dim": head},
        },
        "t5": {"d_ff": 4 * shape.width, "num_decoder_layers": shape.layers, "decoder_start_token_id": 0},
    }


def save(folder: Path, kind: str, shape: Shape, tokenizer: Any, device: torch.device) -> str:
    """In bfloat16, so that every precision loads the same weights. `kind` is one of the above, or "bert"."""
    options = {
        **{"hidden_size": shape.width, "num_hidden_layers": shape.layers, "intermediate_size": 4 * shape.width},
        **{"num_attention_heads": shape.heads, "num_key_value_heads": shape.heads // 2},
        **{"head_dim": shape.width // shape.heads, "vocab_size": shape.vocabulary, "max_position_embeddings": 4096},
        **{"initializer_range": shape.width**-0.5, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0},
    }
    config = AutoConfig.for_model(kind, **options | options_by_type(shape).get(kind, {}))
    torch.manual_seed(0)
    with device:
        auto_class(kind).from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def auto_class(kind: str) -> Any:
    return {"t5": AutoModelForSeq2SeqLM, "bert": AutoModel}.get(kind, AutoModelForCausalLM)
