"""The models that a run offers its retrievers and annotators, and the note of what each one used."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from kshot.checkpoints.trained import Trained
from kshot.errors import KshotError
from kshot.io.paths import found_from
from kshot.models.embedders import SentenceEncoder, locate_encoder, open_encoder
from kshot.models.encoder import CachedCrossEncoder
from kshot.models.location import Location
from kshot.plugin import Scorer


class OpenEncoders:
    """Opens each encoder and checkpoint once for the whole run. Relative paths are from `start`."""

    def __init__(self, device: str = "auto", trust_remote_code: bool = False, start: Path = Path()) -> None:
        def find(name: str) -> Location:
            return locate_encoder(found_from(start, name))

        def checkpoint(method: str, source: str | None, encoder: str | None) -> Trained:
            return Trained(method, source and found_from(start, source), encoder, device, find=find)

        options: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code, "find": find}
        self.encoder = cache(partial(open_encoder, **options))
        self.cross_encoder = cache(partial(CachedCrossEncoder, **options))
        self.checkpoint = cache(checkpoint)


class Resources:
    """What one method has used in one trial."""

    def __init__(self, opened: OpenEncoders, scorer: Callable[[], Scorer] | None = None) -> None:
        self._opened, self._scorer = opened, scorer
        self.encoders: dict[str, str] = {}  # name -> revision
        self.cross_encoders: set[str] = set()  # which are among the encoders too
        self.checkpoints: list[Trained] = []

    def encoder(self, name: str) -> SentenceEncoder:
        encoder = self._opened.encoder(name)
        self.encoders[name] = encoder.location.revision
        return encoder

    def cross_encoder(self, name: str) -> CachedCrossEncoder:
        encoder = self._opened.cross_encoder(name)
        self.encoders[name] = encoder.location.revision
        self.cross_encoders.add(name)
        return encoder

    def checkpoint(self, method: str, source: str | None, encoder: str | None) -> Trained:
        trained = self._opened.checkpoint(method, source, encoder)
        if trained not in self.checkpoints:
            self.checkpoints.append(trained)
        return trained

    def scorer(self) -> Scorer:
        if self._scorer is None:
            raise KshotError("This method asks a language model, and there is none here. Use it in `kshot run`.")
        return self._scorer()
