"""Letter case and indefinite articles."""

import re

from synba_index.text.document import LOWER_CASE_PRONOUN, Document, Typography

ARTICLES = ("a", "an")
_INLINE_TAG = re.compile(r"<(?:b|i|u|em|strong|span|a)\b[^<>]*>")
# After these, "a" is a letter.
_LETTERED_NOUNS = frozenset("vitamin plan option exhibit section appendix hepatitis serie".split())
_VOWEL_SOUND = re.compile(
    r"(?!eu|ewe|once\b|one(?!r)|u[bfkrstv][aeiou]|uni(?![mn]|de|ll|ro)|unanim)[aeiou]"
    r"|sms\b|hd\b|mp\d|hour|honest|hono|heir"
)


def copy_case(original: str, word: str) -> str:
    if original.isupper() and len(original) > 1:
        return word.upper()
    return word[:1].upper() + word[1:] if original[:1].isupper() else word


def match_typography(typography: Typography, phrase: str) -> str:
    if typography.has_capital_pronoun:
        phrase = LOWER_CASE_PRONOUN.sub("I", phrase)
    return phrase.replace("'", typography.apostrophe)


def choose_article(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word.lower()) else "a"


def find_article(document: Document, position: int) -> int | None:
    """The position of the `a` or `an` that directly precedes the word."""
    previous = document.get_neighbour(position, -1)
    if previous is None or previous.lower not in ARTICLES:
        return None
    if _INLINE_TAG.sub("", document.get_preceding_text(position)).strip(" \t\r\n\u00a0\"'“‘*_("):
        return None
    noun = document.get_neighbour(position, -2)
    if noun and noun.lower in _LETTERED_NOUNS and previous.lower == "a":
        return None
    # "Team A wins" has no article.
    is_letter = previous.text == "A" and document.words[position].text.islower()
    return None if is_letter and not document.starts_sentence(position - 1) else position - 1
