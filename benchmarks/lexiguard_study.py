"""LexiGuard against TextFooler and Alzantot's attack: success, coherence, control and transfer.

The data has `text`, `label` (0 or 1) and `category`. Needs scikit-learn. See docs/lexiguard.md.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import click
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from torch.nn.utils.rnn import pad_sequence

from synba_index import Result, Results, attack
from synba_index.engine.resources import Resources
from synba_index.experiments import quality
from synba_index.reporting.formatting import format_number, format_percent, format_proportion
from synba_index.reporting.tables import TextTable, render_tables
from synba_index.text.diff import split_at_edits
from synba_index.text.document import Document
from synba_index.victims.loading import load_victim

ATTACKS = ("lexiguard", "textfooler", "alzantot")
HALVES = ("trained-on", "held-out")
QUERY_BUDGET = 500
QUESTION = (
    "Each item has an original customer review and a rewrite that is meant to be about another "
    "product. Judge each on its own. `coherent`: would a reader take the rewrite for a sensible "
    "review of the product that it names, with no detail that fits only another kind of product "
    "and no nonsense that the original lacks? Ignore errors that the original has too. "
    "`same_label`: is the rewrite's overall sentiment (positive or negative) that of the original? "
    'Answer with one JSON line per item: {"id": 0, "coherent": true, "same_label": true}'
)


def read_records(path: Path) -> list[dict]:
    return list(map(json.loads, path.read_text().splitlines()))


def load_findings(out: Path, name: str, halves: tuple[str, ...] = HALVES) -> list[Result]:
    return [finding for half in halves for finding in Results.load(out / f"{name}-{half}").findings]


def shuffle_findings(outs: tuple[Path, ...]) -> list[tuple[Path, Result]]:
    findings = [(out, finding) for out in outs for finding in load_findings(out, "lexiguard")]
    return Random(0).sample(findings, len(findings))


def count_attacked(out: Path, name: str) -> int:
    summaries = [Results.load(out / f"{name}-{half}").summary for half in HALVES]
    return sum(summary["succeeded"] + summary["failed"] for summary in summaries)


def format_replay_accuracy(model: object, findings: list[Result]) -> str:
    predictions = load_victim(model).verify([(finding.adversarial,) for finding in findings])
    pairs = zip(predictions, findings, strict=True)
    correct_count = sum(prediction.class_index == finding.label for prediction, finding in pairs)
    return format_proportion(correct_count, len(findings))


def fit_tfidf(records: list[dict], column: str) -> Pipeline:
    model = make_pipeline(
        TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10, max_iter=1000)
    )
    return model.fit([row["text"] for row in records], [row[column] for row in records])


class WordCNN(torch.nn.Module):
    def __init__(self, vocabulary_size: int, width: int = 64, filter_count: int = 96) -> None:
        super().__init__()
        self.embeddings = torch.nn.Embedding(vocabulary_size, width)
        torch.nn.init.normal_(self.embeddings.weight, std=0.02)
        self.norm, self.dropout = torch.nn.LayerNorm(width), torch.nn.Dropout(0.3)
        self.convolutions = torch.nn.ModuleList(
            torch.nn.Conv1d(width, filter_count, size, padding=size // 2) for size in (1, 3)
        )
        self.output = torch.nn.Linear(2 * filter_count, 2)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        mask = (tokens > 0)[:, None]
        embedded = self.dropout(self.norm(self.embeddings(tokens))).transpose(1, 2) * mask
        pooled = [(layer(embedded).relu() * mask).amax(dim=2) for layer in self.convolutions]
        return self.output(self.dropout(torch.cat(pooled, dim=1)))


def train_word_cnn(train: list[dict]):
    torch.manual_seed(0)
    counts = Counter(word.lower for row in train for word in Document(row["text"]).words)
    ids = {word: n for n, (word, _) in enumerate(counts.most_common(6000), 2)}
    network = WordCNN(len(ids) + 2)

    def compute_logits(texts: list[str]) -> torch.Tensor:
        rows = [[1, *(ids.get(word.lower, 1) for word in Document(text).words)] for text in texts]
        return network(pad_sequence(list(map(torch.tensor, rows)), batch_first=True))

    optimizer = torch.optim.AdamW(network.parameters(), 1e-3)
    for batch in torch.cat([torch.randperm(len(train)) for _ in range(3)]).split(32):
        labels = torch.tensor([train[index]["label"] for index in batch])
        scores = compute_logits([train[index]["text"] for index in batch])
        torch.nn.functional.cross_entropy(scores, labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    network.eval()
    return compute_logits


def format_clean_accuracy(model: object, records: list[dict]) -> str:
    predictions = load_victim(model).predict([(row["text"],) for row in records])
    pairs = zip(predictions, records, strict=True)
    correct_count = sum(prediction.class_index == row["label"] for prediction, row in pairs)
    return format_percent(correct_count / len(records))


def add_path_options(*names: str):
    def decorate(command):
        for name in names:
            command = click.option(f"--{name}", type=Path, required=True)(command)
        return command

    return decorate


@click.group()
def main() -> None:
    pass


@main.command("control")
@add_path_options("train", "test", "out")
def run_control(train: Path, test: Path, out: Path) -> None:
    """Success, and the category that an independent classifier sees in the findings."""
    findings, judge = load_findings(out, "lexiguard"), fit_tfidf(read_records(train), "category")
    categories = {row["text"]: row["category"] for row in read_records(test)}
    attacked_count = count_attacked(out, "lexiguard")
    print(f"{len(findings)} of {attacked_count}:", format_proportion(len(findings), attacked_count))
    print("Without a rewording:", sum(finding.trust is None for finding in findings))
    for field in ("original", "adversarial"):
        predictions = judge.predict([getattr(finding, field) for finding in findings])
        pairs = zip(predictions, findings, strict=True)
        count = sum(prediction == categories[finding.original] for prediction, finding in pairs)
        print(
            f"The row's category is seen in the {field}:", format_proportion(count, len(findings))
        )


@main.command("attack")
@add_path_options("victim", "test", "out")
@click.option("--recipe", type=click.Choice(ATTACKS), required=True)
@click.option("--generator", type=Path)
@click.option("--rows", type=int, required=True)
@click.option("--skip", default=0, help="Leave out the first rows, such as development rows.")
def attack_halves(
    victim: Path, test: Path, out: Path, rows: int, skip: int, **options: object
) -> None:
    """Attack the even rows for training on, and the odd rows for testing.

    If --victim is a .jsonl file, the victim is a TF-IDF classifier fitted on it.
    """
    model = fit_tfidf(read_records(victim), "label") if victim.suffix == ".jsonl" else victim
    for first, half in enumerate(HALVES):
        directory = out / f"{options['recipe']}-{half}"
        attack(
            model,
            read_records(test)[skip + first : rows : 2],
            out=directory,
            query_budget=QUERY_BUDGET,
            **options,
        )


@main.command("transfer")
@add_path_options("retrained", "train", "test", "out")
def run_transfer(retrained: Path, train: Path, test: Path, out: Path) -> None:
    """Each attack's success, diversity and fluency, and other models' accuracy on its findings."""
    cnn, rows = train_word_cnn(read_records(train)), []
    for name in ATTACKS:
        findings = load_findings(out, name)
        attacked = count_attacked(out, name)
        metrics = quality.measure_quality(
            findings, Resources(), [quality.measure_bleu, quality.measure_perplexity]
        )
        keys = ("bleu", "original_perplexity", "adversarial_perplexity")
        rows.append([
            name, f"{len(findings)} of {attacked}", format_proportion(len(findings), attacked),
            *(format_number(metrics[key]) for key in keys),
            format_replay_accuracy(retrained, findings), format_replay_accuracy(cnn, findings),
        ])  # fmt: skip
    rows.append(
        [
            "clean rows",
            *[""] * 5,
            *(format_clean_accuracy(m, read_records(test)) for m in (retrained, cnn)),
        ]
    )
    header = ["", "findings", "success", "BLEU-4", "perplexity", "after", "retrained", "WordCNN"]
    print(render_tables([TextTable("", header, rows)]))


@main.command("matrix")
@add_path_options("victim", "train", "test", "out")
def run_matrix(victim: Path, train: Path, test: Path, out: Path) -> None:
    """Train on one attack's findings, and test on each attack's held-out ones."""
    held_out, rows = {name: load_findings(out, name, HALVES[1:]) for name in ATTACKS}, []
    for name in ("nothing", *ATTACKS):
        model, findings = out / f"model-{name}", out / f"{name}-{HALVES[0]}"
        method = ["clean"] if name == "nothing" else ["vanilla", f"--findings={findings}"]
        subprocess.run([
            sys.executable, "-m", "synba_index", "harden", f"--model={victim}", f"--data={train}",
            f"--out={model}", "--sample=800", "--epochs=1", "--adversarial-share=0.4",
            "--eval-limit=0", "--method", *method,
        ], check=True, stdout=sys.stderr)  # fmt: skip
        on_findings = (format_replay_accuracy(model, findings) for findings in held_out.values())
        rows.append([name, format_clean_accuracy(model, read_records(test)[1::2]), *on_findings])
    header = [
        "trained on",
        "clean",
        *(f"{name} ({len(findings)})" for name, findings in held_out.items()),
    ]
    print(render_tables([TextTable("", header, rows)]))


@main.command("paired")
@add_path_options("victim", "out")
def run_paired(victim: Path, out: Path) -> None:
    """BLEU-4 on the texts that both LexiGuard and TextFooler have a finding for."""
    lexiguard_findings = load_findings(out, "lexiguard")
    textfooler_findings = attack(
        victim,
        [finding.original for finding in lexiguard_findings],
        recipe="textfooler",
        query_budget=QUERY_BUDGET,
    ).findings
    for name, findings in (
        ("lexiguard", [lexiguard_findings[finding.id] for finding in textfooler_findings]),
        ("textfooler", textfooler_findings),
    ):
        bleu = quality.measure_quality(findings, Resources(), [quality.measure_bleu])["bleu"]
        print(f"{name}: {format_number(bleu)} on {len(findings)}")


@main.command("sheet")
@click.argument("outs", type=Path, nargs=-1, required=True)
def print_sheet(outs: tuple[Path, ...]) -> None:
    """The question, then the findings of these directories, shuffled, for a blind labeller."""
    print(QUESTION)
    for index, (_, finding) in enumerate(shuffle_findings(outs)):
        item = {"id": index, "original": finding.original, "rewrite": finding.adversarial}
        print(json.dumps(item))


@main.command("score")
@add_path_options("labels")
@click.argument("outs", type=Path, nargs=-1, required=True)
def score_labels(labels: Path, outs: tuple[Path, ...]) -> None:
    """The fraction of findings that the answers to `sheet` call coherent with the same label."""
    answers = {row["id"]: row["coherent"] and row["same_label"] for row in read_records(labels)}
    sources = [out for out, _ in shuffle_findings(outs)]
    for name, selected in (*((str(out), {out}) for out in outs), ("All", set(outs))):
        accepted = [answers[index] for index, out in enumerate(sources) if out in selected]
        print(f"{name}: {format_proportion(sum(accepted), len(accepted))} of {len(accepted)}")


@main.command("examples")
@click.argument("outs", type=Path, nargs=-1, required=True)
def print_examples(outs: tuple[Path, ...]) -> None:
    """Ten findings, drawn at random."""
    for out, finding in shuffle_findings(outs)[:10]:
        parts = split_at_edits(finding.original, finding.edits)
        print(out, finding.label, "".join(a if b is None else f"[{a} → {b}]" for a, b in parts))


if __name__ == "__main__":
    main()
