"""Measures what `synba augment` teaches, and its speed. See docs/augmenting.md."""

import csv
import json
import resource
import sys
import time
from collections import defaultdict
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

type Rows = list[tuple[str, str]]


def read_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8") as file:
        records = csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file)
        return [(row["text"], str(row.get("label", row.get("category")))) for row in records]


def write_records(path: Path, records: list[dict[str, str]]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def run_augment(rows: Rows, flags: list[str], corpus: Rows | None = None) -> Rows:
    """Uses only flags that every release has, so that PYTHONPATH can select the release."""
    from synba_index.cli.main import synba

    with TemporaryDirectory() as name, redirect_stdout(sys.stderr):
        data, out = Path(name, "data.jsonl"), Path(name, "out.jsonl")
        write_records(data, [{"text": text, "label": label} for text, label in rows])
        if corpus:
            path = write_records(Path(name, "corpus.jsonl"), [{"text": t} for t, _ in corpus])
            flags = [*flags, f"--corpus={path}"]
        synba.main(["augment", f"--data={data}", f"--out={out}", *flags], standalone_mode=False)
        return read_rows(out)


def draw_rows(rows: Rows, rows_per_class: int, seed: int) -> Rows:
    by_label, random = defaultdict(list), Random(seed)
    for row in rows:
        by_label[row[1]].append(row)
    drawn = [row for group in by_label.values() for row in random.sample(group, rows_per_class)]
    random.shuffle(drawn)
    return drawn


@cache
def load_encoder():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


_embeddings = {}


def embed_texts(texts):
    if missing := sorted(set(texts) - _embeddings.keys()):
        _embeddings.update(zip(missing, load_encoder().encode(missing), strict=True))
    return [_embeddings[text] for text in texts]


def compute_accuracy(learner: str, train: Rows, test: Rows) -> float:
    """In percent. Every estimator has scikit-learn's default regularisation."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.svm import LinearSVC

    if learner == "minilm":
        model = make_pipeline(FunctionTransformer(embed_texts), LogisticRegression(max_iter=1000))
    else:
        ngram_range = (1, 2) if learner == "bigrams" else (1, 1)
        model = make_pipeline(TfidfVectorizer(ngram_range=ngram_range), LinearSVC(random_state=0))
    model.fit(*map(list, zip(*train, strict=True)))
    return 100 * model.score(*map(list, zip(*test, strict=True)))


def format_mean(values: list[float]) -> str:
    """The mean over the draws, with its 95% t interval."""
    from scipy import stats

    mean = sum(values) / len(values)
    radius = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{mean:+.2f} ({mean - radius:+.2f} to {mean + radius:+.2f})"


@click.group()
def main() -> None:
    pass


@main.command("accuracy")
@click.argument("train_path", type=Path)
@click.argument("test_path", type=Path)
@click.option("--rows-per-class", default=5)
@click.option("--draws", type=click.IntRange(2), default=5)
@click.option("--variants", default=4)
@click.option("--corpus", is_flag=True, help="Give the other training rows, without labels.")
@click.option(
    "--learner",
    "learners",
    type=click.Choice(["words", "bigrams", "minilm"]),
    multiple=True,
    default=["words", "bigrams"],
)
def print_accuracy(
    train_path: Path,
    test_path: Path,
    rows_per_class: int,
    draws: int,
    variants: int,
    corpus: bool,
    learners: tuple[str, ...],
) -> None:
    """Print the change in test accuracy from augmenting, and from repeating each row as often."""
    pool, test, scores = read_rows(train_path), read_rows(test_path), defaultdict(list)
    for seed in range(draws):
        rows = draw_rows(pool, rows_per_class, seed)
        others = sorted(set(pool) - set(rows)) if corpus else None
        augmented = run_augment(rows, [f"--variants={variants}"], others)
        repeated, originals = [], set(rows)
        for row in augmented:
            repeated.append(row if row in originals else repeated[-1])
        for learner in learners:
            trains = (rows, augmented, repeated)
            scores[learner].append([compute_accuracy(learner, train, test) for train in trains])
    for learner, triples in scores.items():
        print(f"{learner}: originals {sum(triple[0] for triple in triples) / draws:.1f}%")
        print("  augmented", format_mean([augmented - base for base, augmented, _ in triples]))
        print("  repeated ", format_mean([repeated - base for base, _, repeated in triples]))


@main.command("speed")
@click.argument("path", type=Path)
@click.argument("row_counts", type=int, nargs=-1, required=True)
@click.option("--variants", default=2)
@click.option("--save", type=Path, help="A JSON file for the written rows.")
def print_speed(path: Path, row_counts: tuple[int, ...], variants: int, save: Path | None) -> None:
    """Print the CPU time for disjoint samples of ROW_COUNTS rows. The first includes start-up."""
    rows, start_time, outputs = read_rows(path), 0.0, []
    Random(0).shuffle(rows)
    for count in row_counts:
        sample, rows = rows[:count], rows[count:]
        outputs += (output := run_augment(sample, [f"--variants={variants}"]))
        seconds, start_time = time.process_time() - start_time, time.process_time()
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{len(sample)} rows, {len(output) - len(sample)} variants: {seconds:.2f} s, "
            f"{len(sample) / seconds:.1f} rows a second, peak {megabytes:.0f} MB"
        )
    if save:
        save.write_text(json.dumps(outputs))


if __name__ == "__main__":
    main()
