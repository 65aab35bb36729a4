from pathlib import Path

import pytest

from synba_index import SynbaError
from synba_index.builder.paraphrase_sources import read_paraphrase_sources
from synba_index.builder.paraphrases import build_paraphrases
from synba_index.index.paraphrases import ParaphraseTable, load_paraphrases

SOURCE = """
@domain finance
@cues finance: bank card
find out | verb | discover 7
how do i | fixed | how can i 9
hot dog | noun |
"""


def get_edits(table, phrase):
    return {
        (offset, length, table.strings[replacement], rating)
        for pattern_id in table.pattern_ids[phrase]
        for offset, length, replacement, rating, _ in table.get_rows(table.get_pattern(pattern_id))
    }


def test_entries_are_inflected_and_reduced_to_minimal_edits(index, tmp_path):
    (source := tmp_path / "source.txt").write_text(SOURCE)
    (coinco := tmp_path / "coinco.jsonl").write_text(
        '{"targets": [{"lemma": "happy", "votes": {"glad": 3, "sad": 3, "quickly": 1}}]}'
    )
    build_paraphrases([source], coinco, index.lexicon, tmp_path / "table.h5")
    table = ParaphraseTable(tmp_path / "table.h5")
    assert get_edits(table, "found out") == {(0, 2, "discovered", 7)}
    assert get_edits(table, "how do i") == {(1, 1, "can", 9)}
    assert get_edits(table, "hot dogs") == set()
    assert get_edits(table, "happy") == {(0, 1, "glad", 0)}
    assert table.cues[table.domains.index("finance")] == {"bank", "card"}


def test_malformed_line_is_named(tmp_path):
    (source := tmp_path / "source.txt").write_text("a | noun | b 7\nfind out | verb | discover\n")
    with pytest.raises(SynbaError, match="line 2"):
        read_paraphrase_sources([source])


def test_shipped_table_has_every_phrase_of_its_sources():
    directory = Path(__file__).parents[2] / "build" / "paraphrases"
    entries = read_paraphrase_sources(sorted(directory.glob("*.txt"))).entries
    phrases = {
        key.phrase.text for key, ratings in entries.items() if ratings.keys() != {key.phrase.text}
    }
    assert phrases <= load_paraphrases().pattern_ids.keys()
