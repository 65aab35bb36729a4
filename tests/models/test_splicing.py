import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, normalizers

from synba_index.models.runner import ModelRunner
from synba_index.models.splicing import SplicingTokenizer

PARTS = st.sampled_from(
    [*tiny.TEXTS[0].split(), " ", " ", " ", "\n", "'s", ",", "é", "[MASK]", "中"]
)
RUNNERS = {
    family: ModelRunner(*tiny.model(family), max_length=24)
    for family in ("bert", "roberta", "deberta-v2", "gpt2")
}


@pytest.mark.parametrize("family", RUNNERS)
@given(text=st.lists(PARTS, max_size=30).map("".join) | st.text(max_size=30))
def test_spliced_ids_equal_the_tokenizers(family, text):
    runner = RUNNERS[family]
    assert runner.splice([(text,)]) == runner.get_token_ids(runner.encode([(text,)]))


@pytest.mark.parametrize("family", RUNNERS)
def test_known_words_are_not_tokenized_again(family, monkeypatch):
    splicer = SplicingTokenizer(RUNNERS[family].tokenizer)
    expected = splicer.encode("a film is dull")
    splicer.encode("a dull is film")
    monkeypatch.setattr("synba_index.models.splicing._encode", None)
    assert splicer.encode("a film is dull") == expected


def test_tokens_across_spaces_disable_splicing():
    with_phrase, with_prefix = (tiny.word_piece().backend_tokenizer for _ in range(2))
    with_phrase.add_tokens([AddedToken("top up")])
    with_prefix.normalizer = normalizers.Prepend("x")
    for tokenizer in (with_phrase, with_prefix):
        expected = tokenizer.encode("please top up now", add_special_tokens=False).ids
        assert SplicingTokenizer(tokenizer).encode("please top up now") == expected
