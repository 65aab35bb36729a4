"""`synba lookup`."""

from pathlib import Path
from typing import Any

import click

from synba_index.cli import base, options
from synba_index.errors import SynbaError


@click.command("lookup", cls=base.Command)
@click.argument("word")
@click.argument("sentence", required=False)
@click.option("-k", "--top", type=base.COUNT, default=10, help="How many to show.")
@options.recipe
@options.weights
@options.user_text
@options.index
@options.mlm
@options.nli_model
@options.device
def lookup_command(word: str, sentence: str | None, top: int, **values: Any) -> None:
    """Show WORD's neighbours and relations, or its scored candidates in SENTENCE.

    Given a sentence alone, show the candidates of each of its words.
    """
    if sentence is None and len(word.split()) == 1:
        _show_word(word.strip(), top, values["index"], values["synonyms"])
    else:
        _show_candidates(word if sentence else None, sentence or word, top, values)


def _show_word(word: str, top: int, index_path: Path | None, synonyms: Path | None) -> None:
    from synba_index.index.lookup import CandidateIndex

    index = CandidateIndex.load(index_path)
    relations: dict[str, Any] = {
        "neighbours": [f"{other} {cosine:.2f}" for other, cosine in index.neighbours(word, top)],
        **index.relations(word),
    }
    if synonyms:
        from synba_index.data.user_text import read_synonyms

        pairs = read_synonyms(synonyms)
        relations["yours"] = [new for old, new in pairs if old.lower() == word.lower()]
    if not any(relations.values()):
        raise SynbaError(f"{word!r} is not in the index. Check its spelling.")
    for name, words in relations.items():
        suffix = f" and {len(words) - top} more" if len(words) > top else ""
        base.print_output(f"{name:<11}{', '.join(words[:top]) or '-'}{suffix}")


def _show_candidates(word: str | None, sentence: str, top: int, values: dict[str, Any]) -> None:
    from synba_index.reporting.formatting import format_number
    from synba_index.reporting.tables import TextTable, render_tables
    from synba_index.runs.scorer import CandidateScorer

    values["weights"] = options.parse_settings(values).weights
    scorer = CandidateScorer(**values)
    (candidates_by_position,) = scorer.score([sentence], None if word is None else [[word]])
    words, rows = scorer.words(sentence), []
    for position, candidates in candidates_by_position.items():
        for candidate in candidates[:top]:
            phrase = " ".join(words[position : position + candidate.length])
            scores = (candidate.score, candidate.mlm, candidate.thesaurus, candidate.embedding)
            cells = [format_number(score, 3) for score in (candidate.trust, *scores)]
            rows.append([phrase, candidate.word, *cells])
    header = ("word", "candidate", "trust", "score", "masked LM", "thesaurus", "embedding")
    message = "The recipe has no replacement here. Try --recipe synba-2022, which is less strict."
    click.echo(render_tables([TextTable("", header, rows)]) if rows else message)
