"""Estimates which domains of the paraphrase table a text belongs to, and applies the corpus."""

from functools import lru_cache

from synba_index.engine.context import Context
from synba_index.engine.corpus import Corpus
from synba_index.index.paraphrases import load_paraphrases

# The weight of each domain, from 0 to 1, by the table's domain index.
type DomainWeights = tuple[float, ...]

# A corpus is outside a domain below the first cue coverage, and inside it above the second.
# On seven public corpora, the right domain covered 0.14 to 0.81, and the others at most 0.09.
_COVERAGE_BOUNDS = (0.08, 0.24)
# The weight that 0, 1, 2 and more distinct cue words in the text itself give.
_CUE_WEIGHTS = (0.0, 0.5, 0.75, 1.0)
# Only this many words at the start of a text are searched for cues, since a long text has some
# of every domain.
_MAX_CUE_WORDS = 40


def estimate_domain_weights(context: Context) -> DomainWeights:
    words = set(context.document.normalized_words[:_MAX_CUE_WORDS])
    corpus_weights = _get_corpus_weights(context.tools.corpus)
    # Where the corpus has a domain, one cue of another is more likely a second sense.
    discount = 0.5 if max(corpus_weights) == 1 else 1.0
    return tuple(
        max(weight, discount * _CUE_WEIGHTS[min(len(words & cues), len(_CUE_WEIGHTS) - 1)])
        for weight, cues in zip(corpus_weights, load_paraphrases().cues, strict=True)
    )


@lru_cache(maxsize=4)
def _get_corpus_weights(corpus: Corpus) -> DomainWeights:
    """In steps of a quarter, so that texts share cached swap groups."""
    low, high = _COVERAGE_BOUNDS
    coverages = map(corpus.compute_cue_coverage, load_paraphrases().cues)
    return tuple(min(max(round(4 * (c - low) / (high - low)) / 4, 0), 1) for c in coverages)


class CorpusRules:
    """What the corpus forbids at one span. It is false if it forbids nothing."""

    def __init__(self, context: Context, span: range) -> None:
        self._corpus = corpus = context.tools.corpus
        self._stop_words = stop_words = context.tools.index.lexicon.stop_words
        document = context.document
        self._old_words = old_words = document.normalized_words[span.start : span.stop]
        # The neighbours with which the span forms a collocation.
        self._previous = self._next = ""
        previous, following = (
            document.get_neighbour(span[0], -1),
            document.get_neighbour(span[-1], 1),
        )
        if previous and self._is_collocation(previous.lower, old_words[0]):
            self._previous = previous.lower
        if following and self._is_collocation(old_words[-1], following.lower):
            self._next = following.lower
        self._defining_words = {
            word
            for word in old_words
            if word not in stop_words and corpus.get_defined_classes(word)
        }
        self._label = None
        if self._defining_words:
            words = document.normalized_words
            self._label = context.get_state(corpus, lambda: corpus.classify(words))

    def __bool__(self) -> bool:
        return bool(self._previous or self._next or self._defining_words)

    def rejects(self, replacement: str, is_listed_for_context: bool) -> bool:
        """Whether the swap changes a class-defining word, or breaks a collocation.

        `is_listed_for_context` marks a replacement that the table lists for this domain or context.
        """
        corpus, new_words = self._corpus, replacement.split(" ")
        if not is_listed_for_context and (
            (self._previous and not corpus.bigram_counts[self._previous, new_words[0]])
            or (self._next and not corpus.bigram_counts[new_words[-1], self._next])
        ):
            return True
        added = set(new_words).difference(self._old_words, self._stop_words)
        return (
            self._label is not None
            and bool(added)
            and any(
                all(corpus.changes_class(self._label, old, new) for new in added)
                for old in self._defining_words.difference(new_words)
            )
        )

    def _is_collocation(self, first: str, second: str) -> bool:
        is_content = first not in self._stop_words and second not in self._stop_words
        return is_content and self._corpus.is_collocation(first, second)
