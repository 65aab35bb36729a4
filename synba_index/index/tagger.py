"""Part-of-speech tags from the index's copy of NLTK's averaged perceptron weights."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from synba_index.index.storage import Arrays, unpack_lines

_START_TOKENS = ("-START-", "-START2-")
_END_TOKENS = ("-END-", "-END2-")


class Tagger:
    def __init__(self, arrays: Arrays) -> None:
        features = unpack_lines(arrays["tagger_features"])
        self._rows = dict(zip(features, range(1, len(features) + 1), strict=True))
        self._unambiguous_tags = dict(
            line.split(" ") for line in unpack_lines(arrays["tagger_known_words"])
        )
        self.universal = dict(line.split(" ") for line in unpack_lines(arrays["tagger_tags"]))
        self.tags = list(self.universal)
        records = arrays["tagger_weights"]
        # Row 0 stays zero, for features never seen in training.
        self._weights = np.zeros((len(features) + 1, len(self.tags)), dtype=np.float32)
        self._weights[records["word"] + 1, records["tag"]] = records["thousandths"]
        self._predict_cached = lru_cache(maxsize=20_000)(self._predict_tag)

    def tag(self, words: Sequence[str], upto: int | None = None) -> list[str]:
        """Penn tags of the first `upto` words, or of all."""
        context = (*_START_TOKENS, *map(_normalize_word, words), *_END_TOKENS)
        second_previous_tag, previous_tag = _START_TOKENS[1], _START_TOKENS[0]
        tags = []
        for index, word in enumerate(words[:upto]):
            tag = self._unambiguous_tags.get(word) or self._predict_cached(
                word, previous_tag, second_previous_tag, context[index : index + 5]
            )
            tags.append(tag)
            second_previous_tag, previous_tag = previous_tag, tag
        return tags

    def _predict_tag(
        self, word: str, previous_tag: str, second_previous_tag: str, context: tuple[str, ...]
    ) -> str:
        second_left, left, current, right, second_right = context
        # These names are the keys of the trained weights.
        features = (
            "bias", f"i suffix {word[-3:]}", f"i pref1 {word[:1]}", f"i-1 tag {previous_tag}",
            f"i-2 tag {second_previous_tag}", f"i tag+i-2 tag {previous_tag} {second_previous_tag}",
            f"i word {current}", f"i-1 tag+i word {previous_tag} {current}", f"i-1 word {left}",
            f"i-1 suffix {left[-3:]}", f"i-2 word {second_left}", f"i+1 word {right}",
            f"i+1 suffix {right[-3:]}", f"i+2 word {second_right}",
        )  # fmt: skip
        rows = [self._rows.get(feature, 0) for feature in features]
        return self.tags[int(np.add.reduce(self._weights.take(rows, axis=0)).argmax())]


def _normalize_word(word: str) -> str:
    if "-" in word and word[0] != "-":
        return "!HYPHEN"
    if word[:1].isdigit():
        return "!YEAR" if len(word) == 4 and word.isdigit() else "!DIGITS"
    return word.lower()
