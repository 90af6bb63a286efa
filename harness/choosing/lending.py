"""The models that a run lends to its retrievers and annotators, and the note of what each one took."""

from collections.abc import Callable
from functools import cache, partial

from kshot.checkpoints.trained import Trained
from kshot.errors import KshotError
from kshot.models.encoder import CachedEncoder
from kshot.protocol import Scorer


class Shelf:
    """Opens each encoder and checkpoint once for the whole run."""

    def __init__(self, device: str = "auto") -> None:
        self.encoder = cache(partial(CachedEncoder, device=device))
        self.checkpoint = cache(partial(Trained, device=device))


class Loan:
    """What one method has taken from the shelf in one trial."""

    def __init__(self, shelf: Shelf, scorer: Callable[[], Scorer] | None = None) -> None:
        self._shelf, self._scorer = shelf, scorer
        self.encoders: dict[str, str] = {}  # name -> revision
        self.checkpoints: list[Trained] = []

    def encoder(self, name: str) -> CachedEncoder:
        encoder = self._shelf.encoder(name)
        self.encoders[name] = encoder.location.revision
        return encoder

    def checkpoint(self, method: str, source: str | None, encoder: str | None) -> Trained:
        trained = self._shelf.checkpoint(method, source, encoder)
        if trained not in self.checkpoints:
            self.checkpoints.append(trained)
        return trained

    def scorer(self) -> Scorer:
        if self._scorer is None:
            raise KshotError("This method asks a language model, and there is none here. Use it in `kshot run`.")
        return self._scorer()
