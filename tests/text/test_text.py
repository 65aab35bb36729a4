import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from synba_index.index.storage import unpack_lines
from synba_index.text.diff import split_at_edits
from synba_index.text.document import Document, Span
from synba_index.text.morphology import choose_article
from synba_index.text.variant import Candidate, Variant, apply_edits

PARTS = st.sampled_from(
    ["a", "An", "dull", "naïve", " ", " ", ". ", "\n", "<br />", "😍", "'", "-", "é", "[SEP]"]
)
TEXT = st.lists(PARTS | st.text(max_size=3), max_size=25).map("".join)


def split_words(text):
    return [word.text for word in Document(text).words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "The half-baked sauce wasn't warm, he didn’t care.",
            "The half-baked sauce wasn't warm he didn’t care",
        ),
        (
            "<<<<<< ====== Sturdy kettle, noisy lid.......avoid >>>>>>",
            "Sturdy kettle noisy lid avoid",
        ),
        ("A gr\u0435at car for nai\u0308ve drivers", "A gr\u0435at car for nai\u0308ve drivers"),
        ("Lovely 😍👍🏽 staff", "Lovely staff"),
        (
            "Good plot.<br />Weak cast &amp; score: https://example.org/bad-film",
            "Good plot Weak cast score",
        ),
        ("one <SPLIT> two [SEP] three [MASK] @shop #fail bad@mail.com", "one two three"),
    ],
)
def test_word_tokenization(text, expected):
    assert split_words(text) == expected.split()


def test_sentence_segmentation():
    text = 'Mr. Smith left. "Why?" It was 3.5 stars.<br />Fine'
    spans = dict.fromkeys(Document(text).sentence_spans)
    assert [text[start:end] for _, start, end in spans] == [
        "Mr. Smith left.",
        'Why?"',
        "It was 3.5 stars.",
        "Fine",
    ]


def test_long_sentences_are_split():
    assert max(end - start for _, start, end in Document("word " * 900).sentence_spans) < 450


@given(fields=st.lists(TEXT, min_size=1, max_size=2), data=st.data())
def test_edits_change_their_words_and_nothing_else(fields, data):
    document = Document(fields)
    positions = data.draw(
        st.sets(st.sampled_from(range(len(document.words)))) if document.words else st.just(())
    )
    swaps = tuple(
        Candidate(p, data.draw(st.sampled_from(["odd", "lengthy", "I"]))) for p in positions
    )
    variant = Variant(document, swaps, repair_articles=True)
    assert apply_edits(fields, variant.edits) == variant.fields
    for field, text in enumerate(fields):
        parts = list(split_at_edits(text, variant.edits, field))
        assert "".join(old for old, _ in parts) == text
        assert "".join(old if new is None else new for old, new in parts) == variant.fields[field]
    for swap in swaps:
        word = document.words[swap.position]
        assert variant.get_excerpt(word.span) == swap.word
        assert document.sentence_spans[swap.position].contains(word)
        before, after = variant.split_around(
            swap.position, Span(word.field, 0, len(fields[word.field]))
        )
        assert before + swap.word + after == variant.fields[word.field]


@given(text=TEXT, data=st.data())
def test_span_edits_never_overlap_and_change_nothing_else(text, data):
    document = Document(text)
    variant = Variant(document, (), repair_articles=True)
    for position in data.draw(st.permutations(range(len(document.words))))[:5]:
        length = data.draw(st.integers(1, min(3, len(document.words) - position)))
        variant = variant.with_swaps(Candidate(position, "odd one", length=length))
    parts = list(split_at_edits(text, variant.edits))
    assert "".join(old for old, _ in parts) == text
    assert "".join(old if new is None else new for old, new in parts) == variant.fields[0]
    for swap in variant.swaps:
        assert variant.get_excerpt(document.get_span(swap.position, swap.length)) == "odd one"


@pytest.mark.parametrize(
    ("text", "position", "new", "expected"),
    [
        ("A dull film", 1, "uninspired", "An uninspired film"),
        ('an "awful" film', 1, "dreadful", 'a "dreadful" film'),
        ("A DULL FILM", 1, "ARID", "AN ARID FILM"),
        ("vitamin a helps", 2, "aids", "vitamin a aids"),
        ("a <b>dull</b> film", 1, "arid", "an <b>arid</b> film"),
        ("Vitamin A helps", 2, "aids", "Vitamin A aids"),
    ],
)
def test_articles_are_repaired(text, position, new, expected):
    assert Variant(Document(text), (Candidate(position, new),), True).fields == (expected,)


def test_articles_follow_pronunciation():
    assert {
        choose_article(w)
        for w in "honest hour unusual unimportant ugly urgent onerous utter".split()
    } == {"an"}
    assert {
        choose_article(w) for w in "useful unique usual euphoric uniform utopian hard".split()
    } == {"a"}


def test_tagger_matches_nltk(tools):
    from nltk.tag import PerceptronTagger

    arrays, tagger = tools.index.lexicon.arrays, tools.tagger
    features, weights = unpack_lines(arrays["tagger_features"]), {}
    for row, tag, weight in arrays["tagger_weights"].tolist():
        weights.setdefault(features[row], {})[tagger.tags[tag]] = weight
    reference = PerceptronTagger(load=False)
    reference.model.weights, reference.model.classes = weights, set(tagger.tags)
    reference.tagdict = dict(line.split(" ") for line in unpack_lines(arrays["tagger_known_words"]))
    for text in tiny.TEXTS:
        assert tagger.tag(text.split()) == [tag for _, tag in reference.tag(text.split())]
