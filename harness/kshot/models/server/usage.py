"""The tokens that a server says it has counted, under the names that the servers in use have for them."""

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from kshot.models.meter import Usage

_CACHED = AliasChoices(
    AliasPath("prompt_tokens_details", "cached_tokens"),  # OpenAI, vLLM, llama.cpp
    "cache_read_input_tokens",  # Anthropic
    "prompt_cache_hit_tokens",  # DeepSeek
)
_CACHE_WRITES = AliasChoices(
    AliasPath("prompt_tokens_details", "cache_write_tokens"),  # OpenRouter
    AliasPath("prompt_tokens_details", "cache_creation_tokens"),  # LiteLLM
    "cache_creation_input_tokens",  # Anthropic
)


class _Counted(BaseModel):
    prompt_tokens: int
    completion_tokens: int = 0
    total_tokens: int = 0
    cached: int | None = Field(None, validation_alias=_CACHED)
    cache_writes: int | None = Field(None, validation_alias=_CACHE_WRITES)
    reasoning: int | None = Field(None, validation_alias=AliasPath("completion_tokens_details", "reasoning_tokens"))


class _Body(BaseModel):
    usage: _Counted


def usage_in(body: bytes) -> Usage | None:
    """Some servers count reasoning only in the total, and some leave their cache's tokens out of the prompt's."""
    try:
        counted = _Body.model_validate_json(body).usage
    except ValidationError:
        return None
    cached, writes = max(counted.cached or 0, 0), max(counted.cache_writes or 0, 0)
    read = counted.prompt_tokens + (cached + writes if cached + writes > counted.prompt_tokens else 0)
    written = max(counted.completion_tokens, counted.total_tokens - read, 0)
    reasoning = min(max(counted.reasoning or 0, written - counted.completion_tokens), written)
    return Usage(read, written, False, cached, writes, reasoning) if read > 0 else None
