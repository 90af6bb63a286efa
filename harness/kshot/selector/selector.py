"""A retriever with its pool and its template, for use in an application."""

import copy
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from kshot.errors import KshotError, log
from kshot.models.server.messages import as_sent
from kshot.models.vectors import VectorCache, cached_vectors
from kshot.pipeline import Pipeline
from kshot.plugin import Demo, Retriever
from kshot.predictor import WITH_ENCODER, Guess
from kshot.selection.method import Method
from kshot.selection.registry import resolve
from kshot.selector import counting, inputs
from kshot.selector.answering import Answer, Backend, Trace
from kshot.selector.bundle import Bundle, check_nothing_is_lost, read
from kshot.selector.code import code_of, from_folder, requirements
from kshot.selector.folder import FileBytes, unpacked, write
from kshot.selector.index import Index
from kshot.selector.inputs import Input, Labelled
from kshot.selector.models import PinnedModels, uncached
from kshot.selector.prompts import Prompter, select
from kshot.selector.recipe import DEMONSTRATION, Recipe, are_labelled, plain_task, with_declared
from kshot.settings import ModelSettings, PromptSettings, whole_number

_Pickled = tuple[FileBytes, Method[Retriever] | None, ModelSettings, dict[Path, str]]


class SavedMeanwhile(KshotError):
    """Another program has saved to the folder since this selector read it."""


class Selector:
    """A pipeline with its pool, for an application. Get one from `fit`, `load`, `kshot.export` or `kshot.tune`.

    >>> selector = kshot.Selector.load("tuned/selector")
    >>> selector.messages("where is my parcel")  # for your model
    >>> selector.predict(["where is my parcel"])  # [Guess(label="delivery", confidence=0.93)]

    Any number of threads may call it. A query sees the pool as it was before a change or after it, and waits for none.
    """

    def __init__(self, bundle: Bundle, method: Method[Retriever], models: PinnedModels, source: VectorCache) -> None:
        self._method, self._models, self._lock = method, models, threading.RLock()
        self._index = Index(bundle, method, models, source)
        self._prompter, self._backend = Prompter(bundle.recipe.counting, bundle.files), Backend()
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
        return tuple(self.recipe.columns.names.values()) if self.recipe.columns else ()

    @property
    def recipe(self) -> Recipe:
        """Its pipeline and its task, as recipe.json has them."""
        return self._index.recipe

    def select(self, texts: Iterable[Input], k: int | None = None) -> list[list[Demo]]:
        """For each input, up to `k` demonstrations, best first. Without `k`, the selector's own."""
        index = self._index
        return select(index, inputs.queries(index.recipe, inputs.several(texts, inputs.TEXTS)), k)

    def prompt(self, text: Input, k: int | None = None) -> str:
        """The prompt as the model sees it, within the token budget. A chat model's has its chat template applied."""
        return self._prompter.render(*self._prompter.build(self._index, [text], k))

    def messages(self, text: Input, k: int | None = None) -> list[dict[str, Any]]:
        """The same prompt as turns, each with a `role` and a `content`."""
        ((builder, query, built),) = self._prompter.build(self._index, [text], k)
        return as_sent(builder.conversation(query, built.demos))

    def request(self, text: Input, k: int | None = None) -> dict[str, Any]:
        """The JSON body that asks an OpenAI-compatible server to write the answer, as it worked in the run."""
        return self._prompter.request(self._index, text, k)

    def examples(self, text: Input, k: int | None = None) -> list[tuple[str, str]]:
        """The prompt's (text, target) pairs, for a template of your own: those that fit, cut and ordered as there."""
        ((builder, _, built),) = self._prompter.build(self._index, [text], k, whole=False)
        return builder.pairs(built.demos)

    def parse(self, reply: str | Mapping[str, Any] | None, text: Input | None = None) -> str | None:
        """The label or the answer in all that a model wrote, as the run read it. None if the reply has none.

        `text` is the input that was asked about, which multiple choice needs for its options.
        """
        index = self._index
        choices = index.labels
        if index.recipe.task.kind == "multiple-choice":
            choices = inputs.with_options(index.recipe, text or "").choices
        query = text if isinstance(text, str) else ""
        return None if reply is None else index.parser.parse(inputs.reply(reply), choices, query)

    def predict(self, texts: Iterable[Input]) -> list[Guess]:
        """For each input, a `label` and a `confidence`, without a language model. A pool row is answered as given."""
        index = self._index
        queries = inputs.queries(index.recipe, inputs.several(texts, inputs.TEXTS))
        return index.predict(queries, partial(self._prompter.shown, index, queries))

    def answer(
        self, texts: Iterable[Input], *, base_url: str | None = None, cache: bool = False, **options: Any
    ) -> list[Answer]:
        """For each input, the pipeline's `label`, the predictor's `confidence`, and whether the model was `asked`.

        >>> selector.answer(["where is my parcel"], base_url="http://localhost:8000/v1")

        Without `base_url`, a model that ran on this machine is loaded. `options` are the model's other flags of
        `kshot run`, such as `max_spend`. With `cache`, replies are kept on disk and taken from there.
        """
        return [trace.answer for trace in self.trace(texts, base_url=base_url, cache=cache, **options)]

    def trace(self, texts: Iterable[Input], *, cache: bool = False, **options: Any) -> list[Trace]:
        """As `answer`, with each input's `prompt` and the model's `usage` beside its `answer`."""
        return self._backend.traces(self._index, self._prompter, inputs.several(texts, inputs.TEXTS), cache, options)

    def add(self, rows: Iterable[Labelled]) -> None:
        """Add all these rows to the pool or, on an error, none. A row corrects the earlier ones for its input."""
        rows = inputs.several(rows, inputs.ROWS)
        with self._lock:
            known = len(self._labels)
            if new := inputs.demos(self.recipe, rows, self.pool):
                self._change([*self.pool, *new], added=[*self.recipe.added, *(demo.id for demo in new)])
            for label in self._labels[known:]:
                log.warning("%r is a new label. If it is a slip, remove its rows.", label)

    def remove(self, ids: Iterable[str]) -> None:
        """Take all the rows with these ids out of the pool or, on an error, none."""
        ids = inputs.several(ids, "ids, such as [demo.id]")
        with self._lock:
            if ids:
                self._change(inputs.without(self.pool, ids), removed=[*self.recipe.removed, *ids])

    def save(self, folder: str | Path, *, onnx: bool = True) -> None:
        """Write to a new or empty folder, or replace the selector in one, unless that would lose someone's changes.

        With `onnx`, its encoders are converted and stored too, so that it loads without torch and the network.
        """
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
                raise SavedMeanwhile(
                    f"Another program has saved to {target} since this selector read it, and its changes would be "
                    "lost. Nothing was written. Load it again and repeat your changes, or save to another folder."
                )
            check_nothing_is_lost(target, bundle)

        with self._lock:
            self._index = self._index.for_saving()
            bundle = self._index.bundle
            if onnx:
                self._models.port(bundle.pool, partial(self._index.select, k=max(1, self._pipeline.prompt.k)))
            saved = write(target, bundle.as_files(), requirements(bundle), check)
            self._seen = self._seen | {target.resolve(): saved}

    def __repr__(self) -> str:
        return f"<Selector {self._pipeline.retriever}: {len(self.pool):,} rows, k={self._pipeline.prompt.k}>"

    def __copy__(self) -> Self:
        """It shares the models and the index with the original. Changes to either are its own."""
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
    def _pipeline(self) -> Pipeline:
        return self._index.pipeline

    @property
    def _labels(self) -> Sequence[str]:
        """The task's or, after `fit`, the pool's. New ones come last."""
        return self.recipe.task.labels or self._index.labels

    def _change(self, pool: list[Demo], **edits: list[str]) -> None:
        self._index = self._index.changed(pool, self._index.bundle.recipe.model_copy(update=edits))
