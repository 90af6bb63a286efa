"""A retriever with its pool and its template, for use in an application."""

import copy
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, cast

from kshot.errors import KshotError, log
from kshot.models.base import Generation, Tokenizer
from kshot.models.server.fields import decoding_fields, with_changes
from kshot.models.vectors import VectorCache, cached_vectors
from kshot.pipeline import Pipeline
from kshot.plugin import Demo, Query, Retriever
from kshot.predictor import WITH_ENCODER, Guess
from kshot.prompting.builder import Built, PromptBuilder
from kshot.selection.method import Method
from kshot.selection.registry import resolve
from kshot.selector import counting, inputs
from kshot.selector.answering import Answer, Backend, model_settings
from kshot.selector.bundle import Bundle, check_nothing_is_lost, read
from kshot.selector.code import code_of, from_folder, requirements
from kshot.selector.folder import FileBytes, unpacked, write
from kshot.selector.index import Index
from kshot.selector.inputs import Input, Labelled
from kshot.selector.models import PinnedModels, uncached
from kshot.selector.recipe import DEMONSTRATION, Recipe, are_labelled, plain_task, with_declared
from kshot.settings import ModelSettings, PromptSettings, whole_number

_Pickled = tuple[FileBytes, Method[Retriever] | None, ModelSettings, dict[Path, str]]


class Selector:
    """A pipeline with its pool, for an application. Get one from `fit`, `load`, `kshot.export` or `kshot.tune`.

    >>> selector = kshot.Selector.load("tuned/selector")
    >>> selector.messages("where is my parcel")  # for your model
    >>> selector.predict(["where is my parcel"])  # [Guess(label="delivery", confidence=0.93)]

    Any number of threads may call it. They take turns, since neither a plugin nor a fast tokenizer is safe otherwise.
    """

    def __init__(self, bundle: Bundle, method: Method[Retriever], models: PinnedModels, source: VectorCache) -> None:
        self._method, self._models, self._lock = method, models, threading.RLock()
        self._index = Index(bundle, method, models, source)
        self._backend = Backend()
        self._seen: dict[Path, str] = {}  # what each folder held when this selector last loaded or saved it

    @classmethod
    def fit(
        cls,
        rows: Iterable[Labelled],
        retriever: Any = "bm25",
        *,
        k: int = PromptSettings.k,
        order: str = PromptSettings.order,
        template: str = DEMONSTRATION,
        separator: str = "\n\n",
        instruction: str = "",
        allow_overlap: bool = True,
        seed: int = 0,
        device: str = "auto",
        kind: str | None = None,
        labels: Iterable[str] | Mapping[str, str] | None = None,
        abstain: str | None = None,
        trust_remote_code: bool = False,
    ) -> Self:
        """Index (text, target) pairs. `retriever` is what `-r` takes, a class, or an instance.

        >>> kshot.Selector.fit([("my parcel is late", "delivery"), ("refund me", "billing")]).prompt("any parcel?")

        Unless `allow_overlap`, a row is never chosen for an input that equals its own. `kind` is "classification" or
        "generation", and is otherwise guessed from the targets. `labels` may name some that no row has, and a
        mapping gives their descriptions too. `abstain` is the label for an input that fits no other.
        """
        method, named = resolve(retriever), isinstance(retriever, str)
        declares = labels is not None or abstain is not None
        pipeline = Pipeline(
            control=WITH_ENCODER,
            retriever=method.name,
            options=method.options if named else None,
            seed=whole_number("The seed", seed, 0),
            prompt=PromptSettings(k, order, allow_overlap=bool(allow_overlap), list_labels=declares),
        )
        recipe = Recipe(
            pipeline=pipeline, task=plain_task(template, separator, instruction), counting=counting.NO_MODEL
        )
        if not (pool := inputs.demos(recipe, rows)):
            raise KshotError("There are no rows to choose from. Give at least one (text, target).")
        if declares:
            described = (
                labels if isinstance(labels, Mapping) else dict.fromkeys(inputs.several(labels or (), "labels"), "")
            )
            recipe = recipe.model_copy(update={"task": with_declared(recipe.task, pool, described, abstain)})
        else:
            recipe = recipe.model_copy(update={"labelled": are_labelled(pool, kind)})
        if not named:  # an instance is copied, since indexing must not change what a selector still uses
            method = replace(method, make=retriever if isinstance(retriever, type) else partial(copy.copy, retriever))
        bundle = Bundle(recipe, pool, code_of(retriever) if named else {})
        models = PinnedModels(bundle, ModelSettings(device=device, trust_remote_code=trust_remote_code))
        return cls(bundle, method, models, cached_vectors)

    @classmethod
    def load(
        cls,
        folder: str | Path,
        *,
        trust_code: bool = False,
        encoder: str | Path | None = None,
        device: str = "auto",
        trust_remote_code: bool = False,
    ) -> Self:
        """Open what `save` or `kshot export` wrote.

        `trust_code` lets a plugin's code in the folder run, and `trust_remote_code` an encoder's own. `encoder` is the
        new place of an encoder's folder.
        """
        saved, bundle = read(Path(folder).expanduser().absolute())
        method = from_folder(bundle.recipe.pipeline, saved, trust_code or trust_remote_code)
        moved = None if encoder is None else os.fspath(encoder)
        settings = ModelSettings(device=device, trust_remote_code=trust_remote_code)
        selector = cls(bundle, method, PinnedModels(bundle, settings, saved, moved), uncached)
        selector._seen = {saved.parent.resolve(): saved.name}
        return selector

    @property
    def pool(self) -> tuple[Demo, ...]:
        return tuple(self._index.bundle.pool)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of an input, as the run read them. A fitted selector has none."""
        return tuple(self._recipe.columns.names.values()) if self._recipe.columns else ()

    def select(self, texts: Iterable[Input], k: int | None = None) -> list[list[Demo]]:
        """For each input, up to `k` demonstrations, best first. Without `k`, the selector's own."""
        texts = inputs.several(texts, "inputs, such as [text]")  # a slow source must not hold up other threads
        with self._lock:
            return self._select(inputs.queries(self._recipe, texts), k)

    def prompt(self, text: Input, k: int | None = None) -> str:
        """The prompt as the model sees it, within the token budget. A chat model's has its chat template applied."""
        with self._lock:
            _, _, built = self._build(text, k, whole=True)
            return self._tokenizer.render(built.requests[0].prompt)

    def messages(self, text: Input, k: int | None = None) -> list[dict[str, str]]:
        """The same prompt as turns, each with a `role` and a `content`."""
        with self._lock:
            builder, query, built = self._build(text, k, whole=True)
            return [turn._asdict() for turn in builder.conversation(query, built.demos)]

    def request(self, text: Input, k: int | None = None) -> dict[str, Any]:
        """The JSON body that asks an OpenAI-compatible server to write the answer, as it worked in the run."""
        if (model := self._pipeline.model) is None:
            raise KshotError("This selector comes from no run, and so knows no model to ask. Use `messages`.")
        with self._lock:
            builder, _, built = self._build(text, k, whole=True, scoring="generation")
        asked = cast("Generation", built.requests[0])
        if model.reasoned:
            asked = replace(asked, max_new_tokens=asked.max_new_tokens + built.room(builder.budget))
        if isinstance(asked.prompt, str):
            prompt: dict[str, Any] = {"prompt": asked.prompt}
        else:
            prompt = {"messages": [turn._asdict() for turn in asked.prompt]}
        fields = with_changes(decoding_fields(asked, model.request, model.dialect), copy.deepcopy(model.request))
        return {"model": model.name, **prompt, **fields}

    def examples(self, text: Input, k: int | None = None) -> list[tuple[str, str]]:
        """The prompt's (text, target) pairs, for a template of your own: those that fit, cut and ordered as there."""
        with self._lock:
            builder, _, built = self._build(text, k, whole=False)
            return builder.pairs(built.demos)

    def parse(self, reply: str | None, text: Input | None = None) -> str | None:
        """The label or the answer in all that a model wrote, as the run read it. None if the reply has none.

        `text` is the input that was asked about, which only multiple choice needs, for its options.
        """
        index = self._index
        choices = index.labels
        if index.recipe.task.kind == "multiple-choice":
            choices = inputs.with_options(index.recipe, text or "").choices
        return None if reply is None else index.parser.parse(inputs.reply(reply), choices)

    def predict(self, texts: Iterable[Input]) -> list[Guess]:
        """For each input, a `label` and a `confidence`, without a language model. A pool row is answered as given."""
        texts = inputs.several(texts, "inputs, such as [text]")
        with self._lock:
            if self._recipe.task.kind == "multiple-choice":
                raise KshotError("Each multiple-choice input has its own options, so only a model can answer it.")
            queries = inputs.queries(self._recipe, texts)
            return self._index.predict(queries, partial(self._shown, queries))

    def answer(
        self, texts: Iterable[Input], *, base_url: str | None = None, cache: bool = False, **options: Any
    ) -> list[Answer]:
        """For each input, the pipeline's `label`, the predictor's `confidence`, and whether the model was `asked`.

        >>> selector.answer(["where is my parcel"], base_url="http://localhost:8000/v1")

        Without `base_url`, a model that ran on this machine is loaded. `options` are the model's other flags of
        `kshot run`, such as `max_spend`. With `cache`, replies are kept on disk and taken from there.
        """
        texts, index = inputs.several(texts, "inputs, such as [text]"), self._index
        pipeline, options = index.pipeline, options | {"base_url": base_url}
        if pipeline.needs_model:
            model_settings(index.recipe, options)  # so that a mistake shows at once, and not at the first unsure input
        guessable = pipeline.threshold is not None or (index.labels and index.recipe.task.kind != "multiple-choice")
        guesses = self.predict(texts) if guessable else [Guess("", 0.0)] * len(texts)
        unsure = [text for text, guess in zip(texts, guesses, strict=True) if pipeline.asks(guess)]
        replies = iter(
            self._backend.replies(index.recipe, options, cache, partial(self._build_all, unsure, base_url))
            if unsure
            else ()
        )
        return [
            Answer(pipeline.answer(guess, next(replies)) or None, guess.confidence, True)
            if pipeline.asks(guess)
            else Answer(*guess, False)
            for guess in guesses
        ]

    def add(self, rows: Iterable[Labelled]) -> None:
        """Add all these rows to the pool or, on an error, none. A row corrects the earlier ones for its input."""
        rows = inputs.several(rows, inputs.ROWS)
        with self._lock:
            known = len(self._labels)
            if new := inputs.demos(self._recipe, rows, self.pool):
                self._change([*self.pool, *new], added=[*self._recipe.added, *(demo.id for demo in new)])
            for label in self._labels[known:]:
                log.warning("%r is a new label. If it is a slip, remove its rows.", label)

    def remove(self, ids: Iterable[str]) -> None:
        """Take all the rows with these ids out of the pool or, on an error, none."""
        ids = inputs.several(ids, "ids, such as [demo.id]")
        with self._lock:
            if ids:
                self._change(inputs.without(self.pool, ids), removed=[*self._recipe.removed, *ids])

    def save(self, folder: str | Path) -> None:
        """Write to a new or empty folder, or replace the selector in one, unless that would lose someone's changes."""
        if self._pipeline.options is None:
            raise KshotError(
                f"{self._pipeline.retriever} was given as a class or an instance, which a folder cannot hold. "
                'Put the class in a file, and fit with "./file.py:Class:option=value".'
            )
        target = Path(folder).expanduser()

        def check(found: str) -> None:
            if found in self._seen.values():
                return
            if target.resolve() in self._seen:
                raise KshotError(
                    f"Another program has saved to {target} since this selector read it, and its changes would be "
                    "lost. Nothing was written. Load it again and repeat your changes, or save to another folder."
                )
            check_nothing_is_lost(target, bundle)

        with self._lock:
            self._index = self._index.for_saving()
            bundle = self._index.bundle
            saved = write(target, bundle.as_files(), requirements(bundle), check)
            self._seen = self._seen | {target.resolve(): saved}

    def __repr__(self) -> str:
        return f"<Selector {self._pipeline.retriever}: {len(self.pool):,} rows, k={self._pipeline.prompt.k}>"

    def __copy__(self) -> Self:
        """It shares the models and the index, and so takes turns with the original. Changes to either are its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)

    def __getstate__(self) -> _Pickled:
        """The files of its folder. A retriever that has no name to be found by is pickled itself."""
        method = self._method if self._pipeline.options is None else None
        return self._index.bundle.as_files(), method, self._models.settings, self._seen

    def __setstate__(self, state: _Pickled) -> None:
        files, method, settings, seen = state
        bundle = Bundle.from_files(files)
        with unpacked(bundle.files) as saved:
            method = method or from_folder(bundle.recipe.pipeline, saved, trust_code=True)  # a pickle is trusted anyway
            Selector.__init__(self, bundle, method, PinnedModels(bundle, settings, saved), uncached)
        self._seen = seen

    @property
    def _recipe(self) -> Recipe:
        return self._index.recipe

    @property
    def _pipeline(self) -> Pipeline:
        return self._index.pipeline

    @property
    def _labels(self) -> Sequence[str]:
        """The task's or, after `fit`, the pool's. New ones come last."""
        return self._recipe.task.labels or self._index.labels

    def _change(self, pool: list[Demo], **edits: list[str]) -> None:
        self._index = self._index.changed(pool, self._index.bundle.recipe.model_copy(update=edits))

    def _select(self, queries: Sequence[Query], k: int | None) -> list[list[Demo]]:
        return self._index.select(queries, self._pipeline.prompt.k if k is None else whole_number("k", k, 0))

    def _shown(self, queries: Sequence[Query]) -> list[list[Demo]]:
        """The demonstrations that fit the prompt, which are those that vote. If none does, all of them vote."""
        builder, shown = self._builder(), []
        for query, ranked in zip(queries, self._select(queries, None), strict=True):
            try:
                shown.append(ranked[: len(builder.build(query, ranked, self._pipeline.seed).demos)] or ranked)
            except KshotError:  # the input is too long for the language model, which is not asked
                shown.append(ranked)
        return shown

    def _builder(self) -> PromptBuilder:
        """A builder remembers every text that it has cut, so none is kept."""
        return PromptBuilder(self._recipe.task, self._recipe.template, self._tokenizer, self._pipeline.prompt)

    def _build(
        self, text: Input, k: int | None, whole: bool, scoring: str | None = None
    ) -> tuple[PromptBuilder, Query, Built]:
        builder, query = self._builder(), inputs.with_options(self._recipe, text)
        if whole and builder.scoring == "channel":
            raise KshotError(
                "Under --scoring channel the model reads a label and scores the input, so no prompt asks for an "
                "answer. Use `select` or `examples`, or export a run with another --scoring."
            )
        builder = builder.with_scoring(scoring) if scoring else builder
        return builder, query, builder.build(query, self._select([query], k)[0], self._pipeline.seed)

    def _build_all(
        self, texts: Sequence[Input], base_url: str | None
    ) -> tuple[PromptBuilder, list[tuple[Query, Built]]]:
        with self._lock:
            builder, queries = self._builder(), [inputs.with_options(self._recipe, text) for text in texts]
            if base_url is not None and (self._recipe.counting.chat or not self._recipe.counting.server):
                builder = builder.with_scoring("generation")  # few servers can score labels, and none in a chat
            ranked = zip(queries, self._select(queries, None), strict=True)
            return builder, [(query, builder.build(query, demos, self._pipeline.seed)) for query, demos in ranked]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return counting.restore(self._recipe.counting, self._index.bundle.files)
