"""Tests the context classes of the paraphrase table, such as <start> and <adjective>."""

from synba_index.engine.context import Context
from synba_index.index.inflection import get_possible_tags
from synba_index.index.paraphrases import WordClass

_NOUN_TAGS = ("NN", "NNS", "NNP", "NNPS")
_CLASS_TAGS = {
    WordClass.OBJECT: ("DT", "PRP", "PRP$", "CD", *_NOUN_TAGS),
    WordClass.SUBJECT: ("DT", "PRP", "PRP$", "EX"),
    WordClass.VERB: ("VB", "VBP"),
    WordClass.PARTICIPLE: ("VBN", "VBD"),
    WordClass.GERUND: ("VBG", "VBG?"),
    WordClass.ADJECTIVE: ("JJ", "JJR", "JJS"),
    WordClass.NOUN: _NOUN_TAGS,
    WordClass.NUMBER: ("CD",),
}
# Out of 255. A reading this frequent counts even where the tagger chose another.
_DOMINANT_FREQUENCY = 200


def has_class_before(context: Context, position: int, word_class: WordClass) -> bool:
    if word_class in (WordClass.ANY, WordClass.START):
        return word_class is WordClass.ANY or context.document.starts_sentence(position)
    is_adjacent = position > 0 and context.document.is_contiguous(position - 1, 2)
    return is_adjacent and _has_class(context, position - 1, word_class)


def has_class_after(context: Context, position: int, word_class: WordClass) -> bool:
    if word_class is WordClass.ANY:
        return True
    document = context.document
    if word_class is WordClass.END:
        word = document.words[position]
        return document.fields[word.field][word.end :][:4].lstrip()[:1] in ".,;:!?)<…"
    return document.is_contiguous(position, 2) and _has_class(context, position + 1, word_class)


def _has_class(context: Context, position: int, word_class: WordClass) -> bool:
    tags = _CLASS_TAGS.get(word_class, ())
    if context.tags[position] in tags:
        return True
    frequencies = get_possible_tags(
        context.document.words[position].lower, context.tools.index.lexicon
    )
    return any(frequencies.get(tag, 0) >= _DOMINANT_FREQUENCY for tag in tags)
