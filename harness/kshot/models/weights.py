"""Loads a language model's weights, with its adapter merged in if it has one."""

from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    GenerationConfig,
)

from kshot.errors import KshotError
from kshot.models.devices import device_for, widen_head
from kshot.models.location import NO_FETCHED_CODE, Location
from kshot.models.tokenizer import HubTokenizer
from kshot.settings import ModelSettings


def load(settings: ModelSettings, tokenizer: HubTokenizer, dtype: str) -> Any:
    location = tokenizer.location
    whole, device = location.base or location, device_for(settings.device)
    # Only eager attention caps the attention scores, as Gemma-2 needs.
    capped = getattr(tokenizer.config.get_text_config(), "attn_logit_softcapping", None)
    model, report = _auto_class(tokenizer.config).from_pretrained(
        whole.path,
        revision=whole.commit,
        trust_remote_code=settings.trust_remote_code,
        dtype=getattr(torch, dtype),
        device_map="auto" if settings.device == "spread" else {"": device},
        attn_implementation="eager" if capped else None,
        output_loading_info=True,
        **NO_FETCHED_CODE,
    )
    if missing := sorted(report["missing_keys"]):
        raise KshotError(
            f"{whole.path} lacks weights that a language model needs, such as {missing[0]}, so its scores "
            "would be random. Give a complete causal or encoder-decoder language model."
        )
    if location.base:
        model = _adapted(model, location, len(tokenizer.wrapped))
    widen_head(model)
    # Decoding is greedy whatever penalties or sampling the model's own settings ask for.
    stated = model.generation_config.eos_token_id
    end_tokens = {*(stated if isinstance(stated, list) else [stated]), tokenizer.end_token} - {None}
    model.generation_config = GenerationConfig(
        eos_token_id=sorted(end_tokens) or None,
        pad_token_id=0,
        decoder_start_token_id=model.generation_config.decoder_start_token_id,
    )
    return model.eval()


def _auto_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return AutoModelForSeq2SeqLM
    # Some language models, such as Mistral 3 and Qwen3-VL, come only with a vision tower around them.
    wrapped = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING
    return AutoModelForImageTextToText if wrapped else AutoModelForCausalLM


def _adapted(model: Any, adapter: Location, vocabulary: int) -> Any:
    from peft import PeftConfig, PeftModel

    config = PeftConfig.from_pretrained(adapter.path, revision=adapter.commit)
    if config.is_prompt_learning:
        raise KshotError(
            f"{adapter.path} is a learnt prompt, which cannot be merged into weights. Give a LoRA adapter."
        )
    if vocabulary > model.get_input_embeddings().num_embeddings:  # the adapter brings tokens of its own
        model.resize_token_embeddings(vocabulary, mean_resizing=False)
    adapted = PeftModel(model, config)
    if missing := adapted.load_adapter(adapter.path, "default", revision=adapter.commit).missing_keys:
        raise KshotError(
            f"The adapter {adapter.path} has no weights for {missing[0]}, so it was not made for this base model. "
            "Merge it into its own with PEFT's `merge_and_unload`, and give the folder that you save."
        )
    return adapted.merge_and_unload()
