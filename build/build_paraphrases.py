"""Compile build/paraphrases/*.txt and CoInCo's substitutes into indexes/paraphrases.h5.

python build/build_paraphrases.py --coinco coinco.jsonl
"""

from pathlib import Path

import click

from synba_index import CandidateIndex
from synba_index.builder.paraphrases import build_paraphrases

BUILD_DIRECTORY = Path(__file__).parent


@click.command()
@click.option("--coinco", type=click.Path(exists=True, path_type=Path), required=True)
def main(coinco: Path) -> None:
    pattern_count, row_count = build_paraphrases(
        sorted((BUILD_DIRECTORY / "paraphrases").glob("*.txt")),
        coinco,
        CandidateIndex.load().lexicon,
        BUILD_DIRECTORY.parent / "indexes" / "paraphrases.h5",
    )
    click.echo(f"{pattern_count:,} patterns, {row_count:,} rows")


if __name__ == "__main__":
    main()
