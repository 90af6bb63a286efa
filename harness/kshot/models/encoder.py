"""Sentence encoders and cross-encoders from the hub or a folder. Each loads only for a text that is not cached."""

import json
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from kshot.errors import KshotError, first_line, log
from kshot.io.versioned import Stored
from kshot.io.words import spaced
from kshot.models.location import NO_FETCHED_CODE, Location, loading, locate
from kshot.models.portable import Portable, converted
from kshot.models.vectors import VectorCache, cached_vectors, finite
from kshot.plugin.protocols import Role
from kshot.plugin.ranking import Vectors

_TOKEN_BYTES_KEPT = 2**30
_SETTINGS = "config_sentence_transformers.json"
_PROMPT_NAMES = {"query": ["query"], "document": ["document", "passage", "corpus"]}  # as sentence-transformers has them
_SHARE_TO_WARN_AT = 0.05
_UNKNOWN_SHARE = 0.3
_TOKENS_PER_LETTER = 0.8  # a language that the vocabulary knows takes about 0.25
_LEAST_LETTERS = 12


class Phrases(NamedTuple):
    texts: str
    model: str
    multilingual: str = ""


OF_AN_ENCODER = Phrases(
    "texts", "an encoder", ", such as encoder=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)
OF_A_CROSS_ENCODER = Phrases("pairs of texts", "a cross-encoder")


class _Local:
    _CLASS: str  # in sentence-transformers

    def __init__(
        self,
        name: str,
        device: str = "auto",
        *,
        find: Callable[[str], Location] = locate,
        cache: VectorCache = cached_vectors,
        trust_remote_code: bool = False,
    ) -> None:
        self._name, self._device, self._cache, self._trusted = name, device, cache, trust_remote_code
        self.location = find(name)
        self._warned: set[str] = set()
        self._lock = threading.RLock()  # transformers sets a tokenizer's truncation anew for each call

    def load(self) -> None:
        """Read the weights now, and not when they are first needed."""
        _ = self._model

    @cached_property
    def _model(self) -> Any:
        import sentence_transformers

        from kshot.models.devices import device_for

        kind, path, commit = getattr(sentence_transformers, self._CLASS), self.location.path, self.location.commit
        options = {"trust_remote_code": self._trusted, "model_kwargs": dict(NO_FETCHED_CODE)}
        with loading(self._name):
            return kind(path, revision=commit, device=str(device_for(self._device)), **options).float()

    def _settings(self, file: str) -> dict[str, Any]:
        """One of the model's JSON files, which is empty if it has none. It is read without loading the model."""
        try:
            found = self.location.file(file)
            return dict(json.loads(found.read_bytes())) if found else {}
        except Exception as error:  # the hub's client and its HTTP library each have kinds of their own
            raise KshotError(f"Cannot read {file} of {self._name}: {first_line(error)} Check the model.") from error

    def _measure_unread(self, texts: list[str]) -> Vectors:
        with self._lock:
            return _unread(self._model, texts)

    def _warn_of_unread(self, texts: Sequence[str], wording: Phrases) -> None:
        identity = self.location.revision, "what is", "unread"
        measured = self._cache(self._name, identity, texts, self._measure_unread)
        for kind, warning in _warnings_of_unread(self._name, measured, wording).items():
            if kind not in self._warned:
                self._warned.add(kind)
                log.warning("%s", warning)


class CachedCrossEncoder(_Local):
    _CLASS = "CrossEncoder"

    def scores(self, pairs: Sequence[tuple[str, str]]) -> Vectors:
        scores = self._cache(self._name, (self.location.revision, "pairs"), pairs, self._compute).ravel()
        if len({query for query, _ in pairs}) > 1:  # a selector's single queries are spared the time
            self._warn_of_unread([" ".join(pair) for pair in pairs], OF_A_CROSS_ENCODER)
        return scores

    def _compute(self, pairs: list[tuple[str, str]]) -> Vectors:
        # Any other model would be given a head with random weights, and would rank by chance.
        heads = "".join(self._settings("config.json").get("architectures") or ())
        trained = heads.endswith(("ForSequenceClassification", "ForCausalLM"))
        if not (trained or self._settings(_SETTINGS).get("model_type") == self._CLASS) or self._model.num_labels != 1:
            raise KshotError(
                f"{self._name} is not a cross-encoder that gives a pair of texts one score. "
                "Give one such as cross-encoder/ms-marco-MiniLM-L6-v2."
            )
        # Without the usual sigmoid, which rounds high scores to a tie.
        with self._lock:
            logits = self._model.predict(pairs, activation_fn=lambda logits: logits, show_progress_bar=False)
        return finite(logits.reshape(len(pairs), 1), self._name)


class Reading(Stored):
    """How a sentence encoder turns a text into tokens, beside its tokenizer."""

    most_tokens: int
    prompts: dict[str, str]  # by role
    default_prompt: str = ""


class CachedEncoder(_Local):
    """Pools as the model's own configuration says, or by the mean if it has none."""

    _CLASS = "SentenceTransformer"
    follows_saved_prompts = True
    portable: tuple[Portable, Reading] | None = None  # which then computes in place of torch
    needs_torch = False  # whether it was asked for something that a portable encoder cannot give

    def __init__(self, name: str, device: str = "auto", **options: Any) -> None:
        super().__init__(name, device, **options)
        self._recent: OrderedDict[str, Vectors] = OrderedDict()
        self._recent_bytes = 0

    def encode(self, texts: Sequence[str], prefix: str = "", *, prompt: str | None = None) -> Vectors:
        revision = self.location.revision
        if len(texts) > 1 and not self.portable:  # a selector's single queries are spared the time
            self._warn_of_unread(texts, OF_AN_ENCODER)
        if prefix:
            self.needs_torch = True
            texts = [prompt + text for text in texts] if prompt else texts
            return self._cache(self._name, (revision, prefix), texts, partial(self._compute_after, prefix))
        identity = revision if prompt is None else (revision, "prompt", prompt)
        return self._cache(self._name, identity, texts, partial(self._compute, prompt=prompt))

    def saved_prompt(self, role: Role) -> str | None:
        """Where only the other role has one, this role's is empty, and not the model's default prompt."""
        return self._prompts[role] if self.follows_saved_prompts and any(self._prompts.values()) else None

    def token_vectors(self, texts: Sequence[str]) -> list[Vectors]:
        """From the last layer. They would fill a disk, so only the most recently used are kept, in memory."""
        self.needs_torch = True
        with self._lock:
            if missing := [text for text in dict.fromkeys(texts) if text not in self._recent]:
                for text, vectors in zip(missing, self._compute_tokens(missing), strict=True):
                    self._recent[text] = vectors
                    self._recent_bytes += vectors.nbytes
            found = [self._recent[text] for text in texts]
            for text in texts:
                self._recent.move_to_end(text)
            while self._recent_bytes > _TOKEN_BYTES_KEPT:
                self._recent_bytes -= self._recent.popitem(last=False)[1].nbytes
            return found

    def converted(self) -> tuple[bytes, bytes, Reading]:
        """Its network for ONNX Runtime, its tokenizer.json, and how it reads."""
        import torch

        model = self._model

        def embed(ids: torch.Tensor) -> torch.Tensor:
            features = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "modality": "text"}
            return torch.nn.functional.normalize(model(features)["sentence_embedding"])

        default = model.prompts.get(model.default_prompt_name) or ""
        reading = Reading(most_tokens=model.max_seq_length, prompts=self._prompts, default_prompt=default)
        with self._lock:
            network = converted(model, embed, model.tokenizer.encode("an example of a text"))
            return network, model.tokenizer.backend_tokenizer.to_str().encode(), reading

    @cached_property
    def _prompts(self) -> dict[str, str]:
        if self.portable:
            return self.portable[1].prompts
        saved = self._settings(_SETTINGS).get("prompts") or {}
        return {role: next(filter(None, map(saved.get, names)), "") for role, names in _PROMPT_NAMES.items()}

    def _compute(self, texts: list[str], prompt: str | None = None) -> Vectors:
        if not self.portable:
            return self._compute_with_torch(texts, prompt)
        network, reading = self.portable
        start = reading.default_prompt if prompt is None else prompt
        return finite(
            network.vectors([network.tokens(start + text, reading.most_tokens)[0] for text in texts]), self._name
        )

    def _compute_with_torch(self, texts: list[str], prompt: str | None) -> Vectors:
        with self._lock:
            vectors = self._model.encode(texts, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
        return finite(vectors, self._name)

    def _compute_after(self, prefix: str, texts: list[str]) -> Vectors:
        with self._lock:
            return self._pooled_after(prefix, texts)

    def _pooled_after(self, prefix: str, texts: list[str]) -> Vectors:
        # Many tokenizers join a space to the next word. Counted with the prefix, it would cost that word its place.
        prompt = prefix.rstrip(" ")
        if len(self._model.tokenizer.tokenize(prompt)) + 2 >= self._model.max_seq_length:
            raise KshotError(
                f"The prefix leaves no room for a text in the {self._model.max_seq_length} tokens that {self._name} "
                "reads. Shorten it."
            )
        # A prompt in the model's own configuration must still be pooled as that says, so this is undone afterwards.
        poolings = {module: module.include_prompt for module in self._model if hasattr(module, "include_prompt")}
        try:
            for module in poolings:
                module.include_prompt = False
            return self._compute_with_torch([prefix[len(prompt) :] + text for text in texts], prompt)
        finally:
            for module, included in poolings.items():
                module.include_prompt = included

    def _compute_tokens(self, texts: list[str]) -> list[Vectors]:
        tokenizer = self._model.tokenizer
        special = list(set(tokenizer.all_special_ids) - {tokenizer.unk_token_id})  # an unknown word is still a word
        computed = []
        for row in self._model.encode(texts, prompt="", output_value=None, show_progress_bar=False):
            ids, mask, states = (row[key].cpu().numpy() for key in ("input_ids", "attention_mask", "token_embeddings"))
            vectors = finite(states[mask.astype(bool) & ~np.isin(ids, special)], self._name)
            computed.append(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))
        return computed


def _unread(model: Any, texts: Sequence[str]) -> Vectors:
    """For each text: the model's limit if the text is over it, and 1 if its words are foreign to the vocabulary."""
    from tokenizers import Tokenizer

    found = np.zeros((len(texts), 2), dtype=np.float32)
    if not isinstance(own := getattr(model.tokenizer, "backend_tokenizer", model.tokenizer), Tokenizer):
        return found
    tokenizer, limit = Tokenizer.from_str(own.to_str()), model.max_seq_length or np.inf
    tokenizer.no_truncation()
    tokenizer.no_padding()
    unknown = getattr(model.tokenizer, "unk_token_id", None)
    for row, text, encoding in zip(found, texts, tokenizer.encode_batch(list(texts)), strict=True):
        pieces = [text[start:end] for start, end in encoding.offsets]
        lost = sum(len(piece) for piece, token in zip(pieces, encoding.ids, strict=True) if token == unknown)
        row[:] = limit if len(pieces) > limit else 0, lost > _UNKNOWN_SHARE * len(text) or _is_spelt_out(text, pieces)
    return found


def _is_spelt_out(text: str, pieces: Sequence[str]) -> bool:
    """In a script without spaces, a character is rightly a token."""
    letters = sum(map(str.isalpha, unicodedata.normalize("NFD", text)))
    tokens = sum(piece.strip().isalpha() for piece in pieces)
    return letters >= _LEAST_LETTERS and tokens >= _TOKENS_PER_LETTER * letters and spaced(text) == text


def _warnings_of_unread(encoder: str, measured: Vectors, wording: Phrases) -> dict[str, str]:
    """By their kind, for the faults that are common enough among these texts to matter."""
    long, foreign = np.count_nonzero(measured, axis=0)
    found, of_all = {}, f"of {len(measured):,} {wording.texts}"
    if long >= _SHARE_TO_WARN_AT * len(measured):
        found["long"] = (
            f"{long:,} {of_all} are longer than the {measured[:, 0].max():,.0f} tokens that {encoder} reads, so it "
            f"ignores their ends. Use {wording.model} that reads more, or bm25, which reads all."
        )
    if foreign >= _SHARE_TO_WARN_AT * len(measured):
        found["foreign"] = (
            f"{foreign:,} {of_all} have words that {encoder} knows only letter by letter, or not at all, so it cannot "
            f"tell their meanings apart. Use bm25, or {wording.model} for their language{wording.multilingual}."
        )
    return found
