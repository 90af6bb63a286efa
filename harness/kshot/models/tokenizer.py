"""Turns requests into the token ids that a transformers model is given."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, cast

from kshot.errors import KshotError, log
from kshot.models.base import Generation, Message, Prompt, Request, Scoring, refuse_doubled_space
from kshot.models.chat_template import MARK, ChatTemplate
from kshot.models.encoding import Branches, Encodings, branched
from kshot.models.engines.jobs import GenerationJob, ScoringJob
from kshot.models.location import loading, locate
from kshot.models.reasoning import is_marker, left_open
from kshot.settings import ModelSettings

_CONTEXT_IF_UNSTATED = 2048
_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")


class TransformersTokenizer:
    """Users' text is always text: where it spells a special token, it is encoded as its characters."""

    def __init__(self, name: str, tokenizer: Any, *, chat: bool, context: int, encoder_decoder: bool) -> None:
        self._name, self.wrapped = name, tokenizer
        self.chat, self.context, self._encoder_decoder = chat, context, encoder_decoder
        self._plain, self._templated = Encodings(self._encode), Encodings(partial(self._encode, special=True))
        self._template = ChatTemplate(name, tokenizer)
        self._warned = False
        if not self.count("a"):
            raise KshotError(f"{name} has no tokenizer files. Save the tokenizer beside the weights.")
        if chat and not tokenizer.chat_template:
            raise KshotError(f"{name} has no chat template. Give --no-chat.")
        self.chat_template: str | None = tokenizer.get_chat_template() if chat else None
        self.end_token: int | None = tokenizer.eos_token_id

        plain, framed = self._encode(["a"])[0], tokenizer.encode("a")
        at = next(at for at in range(len(framed)) if framed[at : at + len(plain)] == plain)
        self.opening: list[int] = framed[:at]
        # An end token closes an encoder's input, but would tell a decoder that the text is over.
        self._closing: list[int] = framed[at + len(plain) :] if encoder_decoder else []

    def count(self, text: str) -> int:
        return len(self._plain.of(text))

    def size(self, request: Request) -> int:
        return self._size(self._job(request))

    def render(self, prompt: Prompt) -> str:
        return prompt if isinstance(prompt, str) else "".join(self._template.text_and_lead(prompt))

    def job(self, request: Request) -> ScoringJob | GenerationJob:
        """The request in token ids. Nothing is ever truncated to make it fit."""
        job = self._job(request)
        if self._size(job) > self.context:
            raise KshotError(
                f"A prompt and its answer need {self._size(job):,} tokens, but {self._name} has a context of "
                f"{self.context:,}. Shorten the prompt that starts {self.render(request.prompt)[:40]!r}."
            )
        self._warn_if_unreadable(job)
        return job

    def decode(self, tokens: Sequence[int]) -> str:
        text = self.wrapped.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return cast("str", text)

    def reply(self, request: Generation, tokens: Sequence[int]) -> str:
        """The answer to a request, from the tokens that the model wrote."""
        opened = left_open(self.render(request.prompt)) if request.whole and not isinstance(request.prompt, str) else ""
        return request.reply(opened + self._written(request, tokens), cut=len(tokens) >= request.max_new_tokens)

    def _written(self, request: Generation, tokens: Sequence[int]) -> str:
        """For a reader, the special tokens that mark reasoning stay in the text."""
        if not request.whole:
            return self.decode(tokens)
        kept = [token for token in tokens if token not in self._unmarking]
        return cast("str", self.wrapped.decode(kept, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    @cached_property
    def _unmarking(self) -> set[int]:
        added = self.wrapped.added_tokens_decoder.items()
        return {id_ for id_, token in added if token.special and not is_marker(token.content)}

    def _warn_if_unreadable(self, job: ScoringJob | GenerationJob) -> None:
        unknown = self.wrapped.unk_token_id
        if self._warned or unknown in (None, self.end_token, self.wrapped.bos_token_id):
            return
        if any(unknown in tokens for tokens in (job.prompt, *getattr(job, "choices", ()))):
            self._warned = True
            log.warning("%s has no tokens for some characters of the data, and reads them all alike.", self._name)

    def _size(self, job: ScoringJob | GenerationJob) -> int:
        output = max(map(len, job.choices)) if isinstance(job, ScoringJob) else job.max_new_tokens
        return max(len(job.prompt), output) if self._encoder_decoder else len(job.prompt) + output

    def _job(self, request: Request) -> ScoringJob | GenerationJob:
        return self._scoring_job(request) if isinstance(request, Scoring) else self._generation_job(request)

    def _generation_job(self, request: Generation) -> GenerationJob:
        def stopped(tokens: Sequence[int]) -> bool:
            return request.finished(self._written(request, tokens))

        return GenerationJob(self._tokens(request.prompt) or self._start(), request.max_new_tokens, stopped)

    def _scoring_job(self, request: Scoring) -> ScoringJob:
        if not request.choices or not all(request.choices):
            raise KshotError(f"Cannot score the choices {list(request.choices)}. Give at least one, and none empty.")
        if self._encoder_decoder:
            prompt = self._tokens(request.prompt)
            choices = [self._plain.of(choice.strip()) for choice in request.choices]
        else:
            refuse_doubled_space(request)
            prompt, choices = self._continued(request.prompt, request.choices)
            prompt = prompt or self._start()
        if not all(choices):
            raise KshotError(f"The tokenizer of {self._name} drops a whole choice of {request.choices}. Reword it.")
        return ScoringJob(prompt, choices)

    def _start(self) -> list[int]:
        """Something to condition on when there is no prompt."""
        token = self.wrapped.bos_token_id if self.wrapped.bos_token_id is not None else self.end_token
        if token is None:
            raise KshotError(f"{self._name} has no start token, so it cannot take an empty prompt. Give some text.")
        return [token]

    def _encode(self, texts: Sequence[str], special: bool = False) -> list[list[int]]:
        encoded = self.wrapped(
            texts,
            add_special_tokens=False,
            split_special_tokens=not special,
            return_attention_mask=False,
            verbose=False,
        )
        return cast("list[list[int]]", encoded["input_ids"])

    def _tokens(self, prompt: Prompt) -> list[int]:
        if isinstance(prompt, str):
            return self.opening + self._plain.of(prompt) + self._closing
        text, _ = self._marked_text(prompt)
        return self._encode_marked(text) if MARK in text else self._templated.of(text)

    def _continued(self, prompt: Prompt, choices: tuple[str, ...]) -> Branches:
        """A token may span the join. The ends start at the first token that any choice changes, so that every
        character of a choice is scored and all choices are conditioned on the same tokens."""
        if isinstance(prompt, str):
            stem, ends = self._plain.continued(prompt, choices)
            return Branches(self.opening + stem, ends)
        text, lead = self._marked_text(prompt)
        endings = tuple(lead + choice for choice in choices) if lead else choices
        if MARK in text or self._special.search("\n".join(endings)):
            wholes = [self._encode_marked(text + self._marked(ending)) for ending in endings]
            return branched(self._tokens(prompt), wholes)
        return self._templated.continued(text, endings)

    def _marked_text(self, messages: tuple[Message, ...]) -> tuple[str, str]:
        """The template writes all special tokens, the start token too. Look-alikes in the messages are marked so that
        they no longer match, and only a text that has such a mark needs encoding piece by piece."""
        if self._special.search("\n".join(message.content for message in messages)):
            messages = tuple(Message(role, self._marked(content)) for role, content in messages)
        return self._template.text_and_lead(messages)

    def _marked(self, text: str) -> str:
        return self._special.sub(lambda match: match[0][0] + MARK + match[0][1:], text)

    def _encode_marked(self, text: str) -> list[int]:
        if MARK not in text:
            return self._encode([text], special=True)[0]
        pieces = enumerate(self._special.split(text))  # the odd ones are the template's special tokens
        return [id_ for at, piece in pieces for id_ in self._encode([piece.replace(MARK, "")], at % 2 == 1)[0]]

    @cached_property
    def _special(self) -> re.Pattern[str]:
        tokens = [token.content for token in self.wrapped.added_tokens_decoder.values() if token.special]
        return re.compile(f"({'|'.join(map(re.escape, sorted(tokens, key=len, reverse=True))) or '(?!)'})")


class HubTokenizer(TransformersTokenizer):
    """That of a model on the hub or in a folder."""

    def __init__(self, settings: ModelSettings) -> None:
        from transformers import AutoConfig, AutoTokenizer  # they import torch, which a saved selector does without

        self.location = locate(settings.model, settings.revision)
        whole, trusted = self.location.base or self.location, settings.trust_remote_code
        with loading(settings.model):
            self.config = AutoConfig.from_pretrained(whole.path, revision=whole.commit, trust_remote_code=trusted)
            # An adapter that was trained with new tokens or another chat template has a tokenizer of its own.
            source = self.location if self.location.base and self.location.file("tokenizer_config.json") else whole
            tokenizer: Any = AutoTokenizer.from_pretrained(
                source.path, revision=source.commit, config=self.config, trust_remote_code=trusted
            )
        stated = [getattr(self.config.get_text_config(), key, None) for key in _CONTEXT_KEYS]
        sizes = (size for size in (*stated, tokenizer.model_max_length) if size and 0 < size < 10**9)
        super().__init__(
            settings.model,
            tokenizer,
            chat=bool(tokenizer.chat_template) if settings.chat is None else settings.chat,
            context=int(next(sizes, _CONTEXT_IF_UNSTATED)),
            encoder_decoder=self.config.is_encoder_decoder,
        )
