"""Tokenizes texts by joining the cached token ids of their space-separated parts.

A text's variants differ in a few words, so nearly every part is in the cache.
"""

from itertools import chain

from tokenizers import Tokenizer

_MAX_CACHE_SIZE = 50_000
_CHECK_TEXTS = (
    "It isn't (really) well-made, is it? No: $3.50 of the U.S. price , or 1 000 000.",
    " naïve “café” <br /><br />New\nline \n\nof the\ttext \U0001f642 中文 a 's",
    ". Of the",
)


class _PartCache(dict[str, list[int]]):
    """A dict, since a hit then costs less than a call of `lru_cache`."""

    def __init__(self, tokenizer: Tokenizer, prefix: str) -> None:
        self._tokenizer, self._prefix = tokenizer, prefix

    def __missing__(self, part: str) -> list[int]:
        if len(self) >= _MAX_CACHE_SIZE:
            self.clear()
        ids = self[part] = _encode(self._tokenizer, self._prefix + part)
        return ids


class SplicingTokenizer:
    """Gives the ids of `tokenizer` without special tokens. Its settings must no longer change."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._first_parts = _PartCache(tokenizer, "")
        # The token ids of a word that follows a space.
        self.tokenize_word = _PartCache(tokenizer, " ").__getitem__
        template = tokenizer.encode("a")
        inner = [index for index, field in enumerate(template.sequence_ids) if field is not None]
        # The special tokens around a single text.
        self.prefix_ids: list[int] = template.ids[: min(inner, default=0)]
        self.suffix_ids: list[int] = template.ids[max(inner, default=-1) + 1 :]
        added_tokens = tokenizer.get_added_tokens_decoder().values()
        self._can_splice = not any(token.rstrip or " " in token.content for token in added_tokens)
        limit = (tokenizer.truncation or {}).get("max_length")
        self._can_splice &= all(
            self.encode(text)[:limit] == _encode(tokenizer, text) for text in _CHECK_TEXTS
        )

    def encode(self, text: str) -> list[int]:
        # Some tokenizers merge or strip spaces that precede no word.
        if not self._can_splice or "  " in text or text.endswith(" "):
            return _encode(self._tokenizer, text)
        first, *others = text.split(" ")
        return [*self._first_parts[first], *chain.from_iterable(map(self.tokenize_word, others))]


def _encode(tokenizer: Tokenizer, text: str) -> list[int]:
    ids: list[int] = tokenizer.encode(text, add_special_tokens=False).ids
    return ids
