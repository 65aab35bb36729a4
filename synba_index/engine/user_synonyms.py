"""The user's own replacements, which every recipe adds to its candidates."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from synba_index.engine.context import Context
from synba_index.index.inflection import get_head_index, get_possible_tags, inflect_phrase
from synba_index.index.lexicon import Lexicon
from synba_index.text.document import Document
from synba_index.text.variant import Candidate

# The trust of a user-supplied swap. It is below 1 so that fewer swaps still rank first.
USER_TRUST = 0.99
_INFLECTED_TAGS = ("NNS", "VBZ", "VBD", "VBG", "VBN")


class UserSynonyms:
    def __init__(self, pairs: Iterable[tuple[str, str]], lexicon: Lexicon) -> None:
        """`pairs` are (phrase, replacement). Nouns and verbs are inflected where both allow it."""
        # By the phrase's words: each replacement, with the tag that its head must have, if any.
        self._replacements: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for phrase, replacement in pairs:
            self._add_pair(phrase, replacement, "")
            for tag in _INFLECTED_TAGS:
                old = inflect_phrase(phrase.lower(), tag, lexicon)
                new = inflect_phrase(replacement, tag, lexicon)
                head = old and old.split(" ")[get_head_index(old, tag)]
                if old and new and tag in (get_possible_tags(head, lexicon) or [tag]):
                    self._add_pair(old, new, tag)
        self._lengths = sorted(set(map(len, self._replacements)))

    def find_candidates(self, context: Context) -> list[Candidate]:
        document, candidates = context.document, []
        for position in range(len(document.words) if self._lengths else 0):
            for length in self._lengths:
                words = tuple(
                    word.normalized for word in document.words[position : position + length]
                )
                if len(words) < length or not document.is_contiguous(position, length):
                    continue
                for replacement, tag in self._replacements.get(words, {}).items():
                    head = position + get_head_index(" ".join(words), tag)
                    if context.tags[head].startswith(tag):
                        text = _match_case(context, position, replacement)
                        candidates.append(
                            Candidate(position, text, rank=1, trust=USER_TRUST, length=length)
                        )
        return candidates

    def _add_pair(self, phrase: str, replacement: str, tag: str) -> None:
        words = tuple(word.normalized for word in Document(phrase).words)
        if words and " ".join(words) != replacement.lower():
            self._replacements[words].setdefault(replacement, tag)


def _match_case(context: Context, position: int, replacement: str) -> str:
    document = context.document
    first = document.words[position]
    is_name = first.text.istitle() and first.normalized.partition("'")[0] not in ("i", "a")
    if is_name and not document.starts_sentence(position):
        return replacement
    return context.match_case(position, replacement)


@lru_cache(maxsize=2)
def compile_synonyms(pairs: tuple[tuple[str, str], ...], lexicon: Lexicon) -> UserSynonyms:
    return UserSynonyms(pairs, lexicon)
