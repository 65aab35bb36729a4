"""Finds a word's rows in the index's swap table, for the tag that it has in a sentence."""

from collections import defaultdict

from synba_index.engine.annotation import BARE_PARTICIPLE
from synba_index.index.inflection import get_possible_tags
from synba_index.index.lookup import CandidateIndex
from synba_index.index.schema import TAGS

# Frequencies of a reading, out of 255, above which it overrules the tagger and below which it
# is ignored.
_DOMINANT_FREQUENCY = 215
_NEGLIGIBLE_FREQUENCY = 12
# The tagger gives many adjectives these tags: "daring", "an inventive".
_ADJECTIVE_MISTAGS = ("VBG", "VBN", "VBD", "NN")
# The tagger often confuses these, so a replacement must serve as both if the word does.
_CONFUSABLE_TAGS = {"VBD": "VBN", "VBN": "VBD"}


def find_swap_rows(index: CandidateIndex, word: str, sentence_tag: str) -> dict[str, int]:
    """Each replacement's row in `index.swaps.records`."""
    word_id = index.lexicon.ids.get(word)
    if word_id is None or (span := index.swaps.span(word_id)).start == span.stop:
        return {}
    rows_by_tag: dict[str, dict[str, int]] = defaultdict(dict)
    columns = (index.swaps.records[name][span].tolist() for name in ("tag", "target"))
    for row, (tag, target) in enumerate(zip(*columns, strict=True), span.start):
        rows_by_tag[TAGS[tag]][index.lexicon.words[target]] = row
    available = list(rows_by_tag)
    frequencies = get_possible_tags(word, index.lexicon) or {available[0]: 255}
    tags = resolve_tags(frequencies, sentence_tag, available)
    rows = rows_by_tag[tags[0]] if tags else {}
    for other_tag in tags[1:]:
        rows = {target: row for target, row in rows.items() if target in rows_by_tag[other_tag]}
    return rows


def resolve_tags(frequencies: dict[str, int], sentence_tag: str, available: list[str]) -> list[str]:
    """The tags to look up, given the word's readings and the `available` tags of its entries."""
    tags = _correct_tag(frequencies, sentence_tag)
    if sentence_tag in _ADJECTIVE_MISTAGS and set(tags).isdisjoint(available):
        return ["JJ"] if frequencies.get("JJ", 0) > _NEGLIGIBLE_FREQUENCY else []
    return tags


def _correct_tag(frequencies: dict[str, int], sentence_tag: str) -> list[str]:
    """The tagger's tag if the word can have it, else the tags of its one dominant reading."""
    if sentence_tag == BARE_PARTICIPLE:
        return ["JJ"] if "JJ" in frequencies else _correct_tag(frequencies, "VBG")
    if frequencies.get(sentence_tag, 0) > _NEGLIGIBLE_FREQUENCY:
        confusable = _CONFUSABLE_TAGS.get(sentence_tag, "")
        return [sentence_tag, confusable] if confusable in frequencies else [sentence_tag]
    if sentence_tag not in (*TAGS, "NNP", "NNPS", "FW"):
        return []
    dominant = [tag for tag, frequency in frequencies.items() if frequency >= _DOMINANT_FREQUENCY]
    return dominant if len({tag[0] for tag in dominant}) == 1 else []
