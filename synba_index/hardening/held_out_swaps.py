"""A fixed third of all swaps, which training omits so that the report can attack with them."""

import zlib
from dataclasses import dataclass
from functools import lru_cache

from synba_index.engine.context import Context
from synba_index.engine.interfaces import Constraint
from synba_index.index.inflection import get_lemmas
from synba_index.index.lexicon import Lexicon
from synba_index.text.variant import Candidate

_HELD_OUT_DIVISOR = 3


def get_swap_id(old: str, new: str, lexicon: Lexicon) -> int:
    """Equal for both directions of a swap, and for its inflections and letter cases."""
    lemmas = sorted([_lemmatize(old, lexicon), _lemmatize(new, lexicon)])
    return zlib.crc32("\n".join(lemmas).encode(errors="backslashreplace"))


def is_held_out(swap_id: int) -> bool:
    return swap_id % _HELD_OUT_DIVISOR == 0


@dataclass(frozen=True)
class NoHeldOutSwaps(Constraint):
    def allows(self, context: Context, candidate: Candidate) -> bool:
        return not is_held_out(_get_candidate_id(context, candidate))


@dataclass(frozen=True)
class OnlyHeldOutSwaps(Constraint):
    # Swaps that training saw nevertheless: those of the user's synonyms and findings.
    seen_ids: frozenset[int] = frozenset()

    def allows(self, context: Context, candidate: Candidate) -> bool:
        swap_id = _get_candidate_id(context, candidate)
        return is_held_out(swap_id) and swap_id not in self.seen_ids


def _get_candidate_id(context: Context, candidate: Candidate) -> int:
    document = context.document
    old = document.get_excerpt(document.get_span(candidate.position, candidate.length))
    return get_swap_id(old, candidate.word, context.tools.index.lexicon)


@lru_cache(maxsize=100_000)
def _lemmatize(phrase: str, lexicon: Lexicon) -> str:
    words = phrase.lower().replace("’", "'").split()
    # The word itself is one of its lemmas, but a real lemma is preferred: "went" is "go".
    return " ".join(min(get_lemmas(word, lexicon) - {word}, default=word) for word in words)
