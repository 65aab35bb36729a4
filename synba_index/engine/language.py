"""Recognises text that is not English, on which English synonyms give nonsense."""

from functools import cache, lru_cache
from itertools import compress
from typing import Any

from synba_index.index.lexicon import Lexicon
from synba_index.text.document import Document

# In tenths of a Zipf unit. Rarer entries of the lexicon include many foreign words.
_MIN_ENGLISH_ZIPF = 30
# The language identifier is unreliable on short texts, so it only sees those in which at least
# this fraction of the words, and at least two, are not common English words.
_MIN_UNKNOWN_FRACTION = 0.3
_MIN_UNKNOWN_COUNT = 2
_MAX_ENGLISH_PROBABILITY = 0.01
_MIN_FOREIGN_PROBABILITY = 0.5
# The identifier's classes that are mostly English words: Nigerian Pidgin and non-linguistic text.
_ENGLISH_CLASSES = ("en", "pcm", "zxx")


def is_foreign(document: Document, lexicon: Lexicon) -> bool:
    words = [word.lower for word in document.words if word.text.isalpha()]
    unknown_count = len(words) - sum(map(_get_common_words(lexicon).__contains__, words))
    if unknown_count < max(_MIN_UNKNOWN_COUNT, _MIN_UNKNOWN_FRACTION * len(words)):
        return False
    probabilities = dict(_load_identifier().rank(" ".join(word.lower for word in document.words)))
    english = sum(probabilities.get(name, 0.0) for name in _ENGLISH_CLASSES)
    return english < _MAX_ENGLISH_PROBABILITY and (
        max(probabilities.values()) >= _MIN_FOREIGN_PROBABILITY
    )


@lru_cache(maxsize=2)
def _get_common_words(lexicon: Lexicon) -> frozenset[str]:
    return frozenset(compress(lexicon.words, lexicon.word_attributes["zipf"] >= _MIN_ENGLISH_ZIPF))


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
