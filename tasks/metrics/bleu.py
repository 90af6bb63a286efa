"""Corpus BLEU (Papineni et al., 2002) as NLTK computes it: all references, case kept, no smoothing."""

from collections.abc import Sequence

import numpy as np

from kshot.data.metric import RESAMPLES, Outcome, WeightedScore
from kshot.io.words import spaced
from kshot.plugin import Floats


class Bleu:
    binary = False
    resamples = RESAMPLES

    def __init__(self, name: str, order: int) -> None:
        from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
        from sacrebleu.metrics.bleu import BLEU

        self.name, self._order = name, order
        # These are the two steps of NLTK's word_tokenize, less the trained sentence model that it would download.
        self._sentences, self._words = PunktSentenceTokenizer(), NLTKWordTokenizer()
        # Only its counts are used. Without effective_order it would log advice for each sentence.
        self._counter = BLEU(tokenize="none", max_ngram_order=order, effective_order=True, force=True)
        self._known: dict[Outcome, list[int]] = {}
        self._tokens: dict[str, str] = {}

    def scorer(self, outcomes: Sequence[Outcome]) -> WeightedScore:
        counts = np.array([self._counts(outcome) for outcome in outcomes], dtype=np.float64)

        def score(weights: Floats) -> Floats:
            lengths, matches, totals = np.split(weights @ counts, [2, 2 + self._order], axis=1)
            brevity = np.exp(np.minimum(0, 1 - lengths[:, 1] / np.maximum(lengths[:, 0], 1)))
            return np.asarray(brevity * np.prod(matches / totals, axis=1) ** (1 / self._order))

        return score

    def _counts(self, outcome: Outcome) -> list[int]:
        """The output's length, the closest reference's, then the matched and the total n-grams of each order."""
        if outcome not in self._known:
            references = [self._tokenized(reference) for reference in outcome.references]
            row = self._counter.sentence_score(self._tokenized(outcome.prediction), references)
            # NLTK charges one n-gram to an output that is too short to have any.
            self._known[outcome] = [row.sys_len, row.ref_len, *row.counts, *(max(total, 1) for total in row.totals)]
        return self._known[outcome]

    def _tokenized(self, text: str) -> str:
        if text not in self._tokens:
            sentences = self._sentences.tokenize(spaced(text))
            self._tokens[text] = " ".join(word for sentence in sentences for word in self._words.tokenize(sentence))
        return self._tokens[text]
