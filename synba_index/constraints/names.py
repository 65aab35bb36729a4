"""Names, acronyms and titles, whose words do not have their usual meaning."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import regex

from synba_index.engine.context import Context
from synba_index.engine.interfaces import Constraint
from synba_index.index.inflection import get_possible_tags
from synba_index.index.lexicon import Lexicon
from synba_index.index.schema import Trait
from synba_index.text.document import Document, Span

_SHORT_QUOTATION = regex.compile(
    r"""["“][^"“”\n]{1,45}["”] | (?<!\w)['‘](?=\w)[^\n]{1,45}?['’](?!\w)
    | (?<!\w)[*_][^*_\n]{1,45}[*_](?!\w)""",
    regex.VERBOSE,
)
# An upper-case word after one of these is emphasis, not a name: "it is so DULL".
_EMPHASIS_CUES = frozenset(
    """am is are was were be been it's that's so very too really just absolutely totally extremely
    quite pretty not i we""".split()
)
# With no determiner between, these often precede a name: "AT BEST BUY".
_NAME_PREPOSITIONS = frozenset("at from by with via on in through for".split())
_REPORTING_VERBS = frozenset(
    """said says told tells wrote writes added adds asked announced announces claimed claims denied
    denies replied admitted argued insisted explained confirmed reported stated warned""".split()
)
_FINITE_VERB_TAGS = ("VBD", "VBZ", "MD")


@dataclass(frozen=True)
class NoNames(Constraint):
    """Words whose case or context marks a name, words best known as names, and short quotations."""

    def editable(self, context: Context, position: int) -> bool:
        document, lexicon = context.document, context.tools.index.lexicon
        word = document.words[position]
        if word.lower in _get_name_words(lexicon):
            return False
        if word.text != word.lower and _is_name(context, position):
            return False
        quotations = context.get_state(self, lambda: _find_quotations(document))
        return not (quotations and any(quotation.contains(word) for quotation in quotations))


@lru_cache(maxsize=2)
def _get_name_words(lexicon: Lexicon) -> frozenset[str]:
    is_name = lexicon.word_attributes["traits"] & Trait.NAME.value
    # WordNet knows many function words only as names: "a", "it", "in".
    return frozenset(compress(lexicon.words, is_name)) - lexicon.stop_words


def _find_quotations(document: Document) -> list[Span]:
    return [
        Span(field, *match.span())
        for field, text in enumerate(document.fields)
        for match in _SHORT_QUOTATION.finditer(text)
        if len(match[0]) < len(text.strip()) - 2
    ]


def _is_name(context: Context, position: int) -> bool:
    """For a word that is not all lower case."""
    document = context.document
    word = document.words[position]
    if word.normalized.partition("'")[0] == "i":
        return False
    if word.text.isupper() and len(word.text) > 1:
        if document.typography[word.field].is_upper_case:
            return _follows_name_preposition(context, position) or _is_bare_subject(
                context, position
            )
        return not _is_emphasis(context, position)
    if not word.text[1:].islower() and len(word.text) > 1:
        return True
    return (
        not document.starts_sentence(position)
        or _starts_title(document, position)
        or _is_bare_subject(context, position)
    )


def _is_emphasis(context: Context, position: int) -> bool:
    previous = context.document.get_neighbour(position, -1)
    following = _get_adjacent_position(context.document, position)
    tags = get_possible_tags(context.document.words[position].lower, context.tools.index.lexicon)
    return (
        previous is not None
        and previous.normalized in _EMPHASIS_CUES
        and not tags.keys() <= {"NN", "NNS"}
        and (following is None or not context.tags[following].startswith("NN"))
    )


def _follows_name_preposition(context: Context, position: int) -> bool:
    for offset in (-1, -2, -3):
        previous = context.document.get_neighbour(position, offset)
        if previous is None or context.document.get_preceding_text(position + offset + 1).strip():
            break
        if previous.normalized in context.tools.index.lexicon.stop_words | _NAME_PREPOSITIONS:
            return previous.lower in _NAME_PREPOSITIONS
    return False


def _starts_title(document: Document, position: int) -> bool:
    """As in "Finding Nemo" and "Lord of the Rings"."""
    following = _get_adjacent_position(document, position)
    while following is not None and document.words[following].text in ("of", "the", "and"):
        following = _get_adjacent_position(document, following)
    if following is None:
        return False
    word = document.words[following]
    return word.text[0].isupper() and word.normalized.partition("'")[0] != "i"


def _is_bare_subject(context: Context, position: int) -> bool:
    """A sentence's first word that acts as a person or a company: "Smart said"."""
    document, lexicon = context.document, context.tools.index.lexicon
    word, following = document.words[position], _get_adjacent_position(document, position)
    tags = get_possible_tags(word.lower, lexicon)
    if not document.starts_sentence(position) or word.lower in lexicon.stop_words or "NNS" in tags:
        return False
    inner_words = context.get_state(
        _is_bare_subject,
        lambda: {w.text for p, w in enumerate(document.words) if not document.starts_sentence(p)},
    )
    is_capitalised_elsewhere = word.text.istitle() and word.text in inner_words
    if is_capitalised_elsewhere or following is None:
        return is_capitalised_elsewhere
    is_adjective = tags.get("JJ", 0) > tags.get("NN", 0)
    return document.words[following].lower in _REPORTING_VERBS or (
        is_adjective and context.tags[following] in _FINITE_VERB_TAGS
    )


def _get_adjacent_position(document: Document, position: int) -> int | None:
    """The next word's position, if only whitespace precedes it."""
    if (
        document.get_neighbour(position, 1)
        and not document.get_preceding_text(position + 1).strip()
    ):
        return position + 1
    return None
