"""Part-of-speech tags and acronyms in a document."""

from synba_index.index.inflection import get_possible_tags
from synba_index.index.lexicon import Lexicon
from synba_index.index.tagger import Tagger
from synba_index.text.document import Document

# A tag of our own, for an -ing form with no object or particle after it.
BARE_PARTICIPLE = "VBG?"
_VERB_COMPLEMENT_TAGS = ("DT", "PRP", "PRP$", "IN", "TO", "RP", "RB")
# Longer upper-case words are acronyms only if the lexicon lacks them.
_MAX_ACRONYM_LENGTH = 3


def tag_document(document: Document, tagger: Tagger) -> list[str]:
    """The Penn tag of each word. Punctuation is tagged too, as context."""
    tokens: list[str] = []
    token_indices = []
    for position, word in enumerate(document.normalized_words):
        if position and document.starts_sentence(position):
            tokens.append(".")
        elif (preceding := document.get_preceding_text(position)) != " ":
            tokens += [mark for mark in preceding if mark in ",;:()"][:1]
        token_indices.append(len(tokens))
        tokens += _split_clitics(word)
    tags = tagger.tag([*tokens, "."])
    return [
        BARE_PARTICIPLE
        if tags[index] == "VBG" and tags[index + 1] not in _VERB_COMPLEMENT_TAGS
        else tags[index]
        for index in token_indices
    ]


def is_acronym(document: Document, position: int, lexicon: Lexicon) -> bool:
    """Whether an upper-case word is spelled so, as ATM is, and is not emphasised."""
    word = document.words[position]
    if len(word.text) < 2 or document.typography[word.field].is_upper_case:
        return False
    tags = get_possible_tags(word.lower, lexicon)
    if len(word.text) > _MAX_ACRONYM_LENGTH:
        return not tags and word.lower not in lexicon.stop_words
    return word.lower not in lexicon.stop_words and tags.keys().isdisjoint(("JJ", "RB"))


def _split_clitics(word: str) -> list[str]:
    """The word's Penn Treebank tokens."""
    if "'" in word:
        index = len(word) - 3 if word.endswith("n't") else word.rindex("'")
        return [*_split_clitics(word[:index]), word[index:]] if index else [word]
    return ["I" if word == "i" else word]
