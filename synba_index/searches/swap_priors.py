"""Estimates of how far a swap moves a classifier, made without querying it."""

import numpy as np

from synba_index.engine.context import Context
from synba_index.text.variant import Candidate

# In log-odds. A swap that the corpus says nothing about may still move the victim.
_MIN_GAIN = 0.3
_STOP_WORD_GAIN = 0.0
_CONTENT_WORD_GAIN = 0.7


class SwapPriors:
    """A naive Bayes model of the user's corpus stands in for the victim."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._words = [word.normalized for word in context.document.words]
        self._scores = context.tools.corpus.compute_class_scores(self._words)
        self._label = max(self._scores, key=self._scores.__getitem__, default="")

    def estimate_gain(self, swap: Candidate) -> float:
        """A positive number, in log-odds against the text's class."""
        corpus, stop_words = (
            self._context.tools.corpus,
            self._context.tools.index.lexicon.stop_words,
        )
        old_words = [self._words[position] for position in swap.positions]
        new_words = swap.word.lower().split()
        is_content = not stop_words.issuperset(set(old_words) - set(new_words))
        gain = _CONTENT_WORD_GAIN if is_content else _STOP_WORD_GAIN
        if len(self._scores) > 1:
            old, new = map(corpus.compute_class_scores, (old_words, new_words))
            scores = {name: score - old[name] + new[name] for name, score in self._scores.items()}
            gain += max(self._compute_log_odds(scores) - self._compute_log_odds(self._scores), 0)
        return self.clip_gain(gain)

    @staticmethod
    def clip_gain(gain: float) -> float:
        return _MIN_GAIN + max(gain, 0)

    def _compute_log_odds(self, scores: dict[str, float]) -> float:
        others = [score for name, score in scores.items() if name != self._label]
        return float(np.logaddexp.reduce(others)) - scores[self._label]
