"""`CandidateScorer` against people's ratings of substitutes: Swords and ProLex.

A candidate is acceptable if most raters accepted its lemma. Unrated candidates are ignored, and
the first ten rated ones count.
"""

import json
import zlib
from pathlib import Path

import click

from synba_index import CandidateScorer, defaults
from synba_index.index.inflection import get_lemmas
from synba_index.index.lexicon import Lexicon
from synba_index.text.document import Document

MAX_CANDIDATES = 10


def find_rated_form(phrase: str, ratings: dict[str, float], lexicon: Lexicon) -> str | None:
    """The phrase as the ratings spell it: unchanged, or with one word as its lemma."""
    words = phrase.lower().split(" ")
    forms = [
        " ".join([*words[:index], lemma, *words[index + 1 :]])
        for index, word in enumerate(words)
        for lemma in (word, *sorted(get_lemmas(word, lexicon)))
    ]
    return next((form for form in forms if form in ratings), None)


def format_metrics(targets: list[dict], replacements: list[list[str]], lexicon: Lexicon) -> str:
    hit_count = rated_count = acceptable_count = 0
    for target, words in zip(targets, replacements, strict=True):
        ratings = target["ratings"]
        forms = dict.fromkeys(find_rated_form(word, ratings, lexicon) for word in words)
        rated = list(filter(None, forms))[:MAX_CANDIDATES]
        hit_count += sum(ratings[form] > 0.5 for form in rated)
        rated_count += len(rated)
        acceptable_count += min(sum(rating > 0.5 for rating in ratings.values()), MAX_CANDIDATES)
    precision, recall = hit_count / rated_count, hit_count / acceptable_count
    return (
        f"{sum(map(bool, replacements))} of {len(targets)} targets have a candidate; "
        f"precision {precision:.3f}, recall {recall:.3f}, "
        f"F {2 * precision * recall / (precision + recall):.3f}"
    )


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--recipe", default=defaults.RECIPE)
@click.option("--held-out", is_flag=True, help="Only the half of Swords that was not fitted on.")
@click.option(
    "--min-trust", "thresholds", type=float, multiple=True, help="[default: the recipe's]"
)
def main(path: Path, recipe: str, held_out: bool, thresholds: tuple[float, ...]) -> None:
    targets = [
        json.loads(line)
        for row, line in enumerate(path.read_text(encoding="utf-8").splitlines())
        if not held_out or zlib.crc32(f"{path.name}{row}".encode()) % 2 == 0
    ]
    positions = [
        [
            p
            for p, word in enumerate(Document(target["text"]).words)
            if word.start == target["start"]
        ]
        for target in targets
    ]
    scorer = CandidateScorer(recipe=recipe, min_trust=min(thresholds, default=None))
    scored = scorer.score([target["text"] for target in targets], positions)
    for threshold in thresholds or [scorer.min_trust]:
        replacements = [
            [
                c.word
                for group in groups.values()
                for c in group
                if c.length == 1 and c.trust >= threshold
            ]
            for groups in scored
        ]
        print(
            f"min_trust {threshold}:",
            format_metrics(targets, replacements, scorer.tools.index.lexicon),
        )


if __name__ == "__main__":
    main()
