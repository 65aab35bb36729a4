"""Statistics of the user's own text: its domains, collocations and class-defining words."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import compress, pairwise, repeat
from typing import NamedTuple

import numpy as np

from synba_index.utils.hashing import hash_text

_TOKEN = re.compile(r"\w+(?:['-]\w+)*|[^\w\s]")
# A larger corpus is subsampled, which bounds time and memory.
_MAX_TOKEN_COUNT = 500_000
# A smaller corpus says too little about its domain.
_MIN_TEXT_COUNT = 50
# A word pair is a collocation at this count and Dice coefficient. "exchange rate" has 0.6 in
# Banking77, and "direct debit" 0.8.
_MIN_COLLOCATION_COUNT = 8
_MIN_COLLOCATION_DICE = 0.3
# A word defines a class if it is in this fraction of the class's texts, and in this many times
# more of them than of all texts.
_MIN_CLASS_COVERAGE = 0.15
_MIN_CLASS_LIFT = 2.5
# A replacement lacks a word's association with a class if it occurs in the class this fraction
# as often as the word's own distribution predicts, and that prediction is at least this count.
_MAX_OBSERVED_FRACTION = 0.35
_MIN_EXPECTED_COUNT = 3.0


class CorpusText(NamedTuple):
    text: str
    label: str | None = None


class Corpus:
    def __init__(self, texts: Iterable[CorpusText] = ()) -> None:
        self._texts: list[tuple[list[str], str | None]] = []
        # Caches, which the corpus's vocabulary bounds.
        self._word_scores: dict[str, np.ndarray] = {}
        self._defined_classes: dict[str, frozenset[str]] = {}
        checksums: list[int] = []
        stride, token_count = 1, 0
        for index, (text, label) in enumerate(texts):
            # A hash of the index, since the labels of a file may alternate.
            if (checksum := zlib.crc32(str(index).encode())) % stride:
                continue
            tokens = _TOKEN.findall(text.lower().replace("’", "'"))
            self._texts.append((tokens, label))
            checksums.append(checksum)
            if (token_count := token_count + len(tokens)) > _MAX_TOKEN_COUNT:
                stride *= 2
                self._texts = list(compress(self._texts, (not c % stride for c in checksums)))
                checksums = [checksum for checksum in checksums if not checksum % stride]
                token_count = sum(len(tokens) for tokens, _ in self._texts)

    def compute_digest(self) -> str:
        return hash_text(ascii(self._texts))[:16]

    def compute_cue_coverage(self, cues: Collection[str]) -> float:
        """The fraction of 20-token passages that contain one of the words."""
        if len(self._texts) < _MIN_TEXT_COUNT:
            return 0.0
        passages = [
            tokens[start : start + 20]
            for tokens, _ in self._texts
            for start in range(0, max(len(tokens) - 10, 1), 20)
        ]
        cue_set = frozenset(cues)
        return sum(not cue_set.isdisjoint(passage) for passage in passages) / len(passages)

    def is_collocation(self, first: str, second: str) -> bool:
        count = self.bigram_counts[first, second]
        total = self._word_counts[first] + self._word_counts[second]
        return count >= _MIN_COLLOCATION_COUNT and 2 * count >= _MIN_COLLOCATION_DICE * total

    def classify(self, words: Sequence[str]) -> str | None:
        """The naive Bayes class of a text, which does not depend on the victim."""
        scores = self.compute_class_scores(words)
        return max(scores, key=scores.__getitem__, default=None)

    def compute_class_scores(self, words: Sequence[str]) -> dict[str, float]:
        """Naive Bayes log-probabilities, up to a constant."""
        sizes = np.fromiter(self.class_sizes.values(), float)
        scores = np.log(sizes) - len(words) * np.log1p(sizes)
        for word in filter(self.class_counts.__contains__, words):
            if word not in self._word_scores:
                counts = map(self.class_counts[word].get, self.class_sizes, repeat(0))
                self._word_scores[word] = np.log1p(np.fromiter(counts, float) / 0.05)
            scores += self._word_scores[word]
        return dict(zip(self.class_sizes, scores.tolist(), strict=True))

    def get_defined_classes(self, word: str) -> frozenset[str]:
        """The classes that the word defines."""
        if word not in self.class_counts:
            return frozenset()
        if word not in self._defined_classes:
            counts, sizes = self.class_counts[word], self.class_sizes
            minimum = max(_MIN_CLASS_COVERAGE, _MIN_CLASS_LIFT * counts.total() / sizes.total())
            self._defined_classes[word] = frozenset(
                label for label, count in counts.items() if count / sizes[label] >= minimum
            )
        return self._defined_classes[word]

    def changes_class(self, label: str, old: str, new: str) -> bool:
        """Whether `old` defines the class, and the corpus uses `new` for other classes."""
        if label not in self.get_defined_classes(old) or new not in self.class_counts:
            return False
        old_counts, new_counts = self.class_counts[old], self.class_counts[new]
        expected = new_counts.total() * old_counts[label] / old_counts.total()
        return expected >= _MIN_EXPECTED_COUNT and (
            new_counts[label] < _MAX_OBSERVED_FRACTION * expected
        )

    @cached_property
    def bigram_counts(self) -> Counter[tuple[str, str]]:
        if len(self._texts) < _MIN_TEXT_COUNT:
            return Counter()
        return Counter(pair for tokens, _ in self._texts for pair in pairwise(tokens))

    @cached_property
    def _word_counts(self) -> Counter[str]:
        return Counter(token for tokens, _ in self._texts for token in tokens)

    @cached_property
    def class_sizes(self) -> Counter[str]:
        return Counter(label for _, label in self._texts if label is not None)

    @cached_property
    def class_counts(self) -> dict[str, Counter[str]]:
        """For each word, the number of texts of each class that contain it."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for tokens, label in self._texts:
            if label is not None:
                for token in set(tokens):
                    counts[token][label] += 1
        return dict(counts)
