"""A transformers model on this machine, from the hub or a folder."""

import gc
import math
import time
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import torch

from kshot.errors import KshotError, log
from kshot.io.hashing import digest
from kshot.models import weights
from kshot.models.base import Answer, Answered, Generation, Model, ModelIdentity, Receipt, Request, Score, with_receipt
from kshot.models.devices import default_dtype, device_for
from kshot.models.engines.base import Engine
from kshot.models.engines.choice import candidates, checked_engine
from kshot.models.engines.jobs import ScoringJob
from kshot.models.engines.stock import EncoderDecoderEngine
from kshot.models.engines.tree import TreeEngine
from kshot.models.location import is_out_of_memory, loading
from kshot.models.packed import has_bfloat16
from kshot.models.tokenizer import HubTokenizer
from kshot.settings import ModelSettings

_REQUESTS_PER_GROUP = 256


class LocalModel(Model):
    tokenizer: HubTokenizer

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.tokenizer = HubTokenizer(settings)
        template = self.tokenizer.chat_template
        self.identity = ModelIdentity(
            name=settings.model,
            revision=self.tokenizer.location.revision,
            dtype=default_dtype(settings.device) if settings.dtype == "auto" else settings.dtype,
            chat_template=None if template is None else digest(template),
        )

    @cached_property
    def engine(self) -> Engine:
        """Loads the weights."""
        if self.settings.dtype == "auto" and device_for(self.settings.device).type == "cpu" and has_bfloat16():
            log.info(
                "This CPU multiplies in bfloat16. --dtype bfloat16 would take about half the time and memory, and "
                "change a few answers."
            )
        load = partial(weights.load, self.settings, self.tokenizer, self.identity.dtype)
        with loading(self.settings.model):
            if self.tokenizer.config.is_encoder_decoder:
                return EncoderDecoderEngine(load(), self.tokenizer.opening)
            return checked_engine(load)

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        """A request that comes alone is timed. In a batch, none takes the time that it would take in use."""
        if len(requests) != 1:
            yield from self._in_batches(requests)
            return
        _, start = self.engine, time.perf_counter()
        for answered in self._in_batches(requests):
            receipt = Receipt(seconds=time.perf_counter() - start)
            yield [(index, with_receipt(answer, receipt)) for index, answer in answered]

    def _in_batches(self, requests: Sequence[Request]) -> Iterator[Answered]:
        for jobs in self._groups(requests):
            while jobs:
                try:
                    yield from self._run(requests, jobs)
                    break
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error):
                        raise
                    if not self.engine.shrink():
                        raise KshotError(
                            "The device is out of memory even for the smallest batch. "
                            "Lower --max-tokens, or try --dtype bfloat16 or --device spread."
                        ) from error
                    log.warning("Out of memory. Going on with %d tokens a batch.", self.engine.batch_tokens)

    def release(self) -> None:
        vars(self).pop("engine", None)
        gc.collect()  # cycles would keep the weights

    def placement(self) -> dict[str, object]:
        device = device_for(self.settings.device)
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        return {"device": name, "processes": 1}

    def tokens_to_compute(self, requests: Sequence[Request]) -> int:
        config, total = self.tokenizer.config, 0
        kind = candidates(config)[0]
        for group in self._groups(requests):
            jobs = list(group.values())
            if isinstance(jobs[0], ScoringJob):
                total += kind.tokens_read(jobs, config)
            else:  # only the tree shares the starts of prompts when it generates
                sharing = kind if issubclass(kind, TreeEngine) else Engine
                total += sharing.tokens_read([ScoringJob.of_prompt(job.prompt) for job in jobs], config)
        return total

    def in_prefix_order(self, requests: Sequence[Request]) -> list[int]:
        """The requests' positions, with prompts that start alike next to each other."""
        return sorted(range(len(requests)), key=lambda index: self.tokenizer.render(requests[index].prompt))

    def _groups(self, requests: Sequence[Request]) -> Iterator[dict[int, Any]]:
        """Jobs of one kind, by position. Tokenizing a group at a time keeps memory flat however long the run."""
        order = self.in_prefix_order(requests)
        for generating in (False, True):
            indices = [index for index in order if isinstance(requests[index], Generation) == generating]
            for start in range(0, len(indices), _REQUESTS_PER_GROUP):
                yield {at: self.tokenizer.job(requests[at]) for at in indices[start : start + _REQUESTS_PER_GROUP]}

    def _run(self, requests: Sequence[Request], jobs: dict[int, Any]) -> Iterator[Answered]:
        """Answer the jobs, and remove each as it finishes, so that the rest can be tried again."""
        indices, batch = list(jobs), list(jobs.values())
        steps = self.engine.score(batch) if isinstance(batch[0], ScoringJob) else self.engine.generate(batch)
        for step in steps:
            finished = [(indices[at], result) for at, result in step]
            yield [(index, self._answer(requests[index], jobs.pop(index), result)) for index, result in finished]

    def _answer(self, request: Request, job: Any, result: Any) -> Answer:
        if isinstance(request, Generation):
            return self.tokenizer.reply(request, result)
        if not all(map(math.isfinite, result)):
            raise KshotError(
                f"{self.identity.name} gave a log-probability that is not finite, in {self.identity.dtype}. "
                "Use --dtype float32, or check its weights."
            )
        return [Score(logprob, len(choice)) for logprob, choice in zip(result, job.choices, strict=True)]
