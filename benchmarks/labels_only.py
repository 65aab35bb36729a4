"""How many of the findings that scores give does the exhaustive search reach with labels alone?

python benchmarks/labels_only.py banking77_train.csv banking77_test.csv --sample 150
"""

from pathlib import Path

import click
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from synba_index import attack, defaults
from synba_index.data.dataset import Dataset


@click.command()
@click.argument("train", type=click.Path(exists=True, path_type=Path))
@click.argument("test", type=click.Path(exists=True, path_type=Path))
@click.option("--sample", default=150)
@click.option("--seed", default=0)
@click.option("--recipe", default=defaults.RECIPE)
def main(train: Path, test: Path, **options: object) -> None:
    dataset = Dataset(train)
    records = list(dataset.table.iter_records())
    model = make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)).fit(
        [record[dataset.columns.texts[0]] for record in records],
        [record[dataset.columns.label] for record in records],
    )
    found = {}
    for name, victim in (("scores", model), ("labels", model.predict)):
        results = attack(victim, test, **options)
        found[name], summary = {finding.id for finding in results.findings}, results.summary
        click.echo(
            f"{name}: {summary['succeeded']} findings in "
            f"{summary['succeeded'] + summary['failed']} rows, {summary['avg_queries']:.1f} "
            f"queries a row (at most {max(result.queries for result in results)}), "
            f"{summary['attack_seconds']:.0f} s"
        )
    shared_count = len(found["scores"] & found["labels"])
    click.echo(
        f"Labels alone break {shared_count} of the {len(found['scores'])} rows that scores do."
    )


if __name__ == "__main__":
    main()
