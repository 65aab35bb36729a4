"""Fit the default recipe's fused score, then train its verifier, on labelled swaps.

    python build/fit_scores.py --data DIRECTORY

It needs scikit-learn. On one CPU core, the features and each epoch take about 20 minutes each.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from safetensors.torch import load, save_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from swap_data import ACCEPTANCE, SWORDS_FILE, Example, ExampleLoader, iter_antonym_swaps
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from synba_index import defaults
from synba_index.candidates import fusion
from synba_index.candidates.contextual import (
    create_span_request,
    create_swap_pair,
    normalize_replacement,
)
from synba_index.candidates.groups import compute_group_features
from synba_index.candidates.span_scorer import get_span_scorer
from synba_index.engine.resources import Resources
from synba_index.models import verifier
from synba_index.models.loading import load_pretrained
from synba_index.models.nli import NliModel
from synba_index.utils.files import write_json

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "synba_index"
COMPONENTS = ("mlm", "thesaurus", "embedding")
BATCH_SIZE = 32
# The search selects the scorer's errors, so swaps from findings count more.
FINDING_WEIGHT = 1.5


def get_acceptance(training_targets: list[float]) -> np.ndarray:
    """Borderline swaps count as 0.6, which calibrates trust to blind readings of whole findings."""
    return np.interp(training_targets, [0, ACCEPTANCE["1"], 1], [0, 0.6, 1])


def fit_logistic(features, acceptance: np.ndarray) -> LogisticRegression:
    """With fractional labels."""
    return LogisticRegression(max_iter=5000).fit(
        np.concatenate([features, features]),
        np.repeat([1, 0], len(acceptance)),
        sample_weight=np.concatenate([acceptance, 1 - acceptance]),
    )


def compute_features(examples: list[Example], tools: Resources) -> pd.DataFrame:
    """A row for each example that the recipe would score, indexed by the example."""
    rows, requests, columns = {}, [], []
    for index, example in enumerate(examples):
        if span := example.groups.find_group(example.swap, allow_unlisted=True):
            replacement = normalize_replacement(example.swap)
            key = example.groups.create_key(example.groups.find_span(span.span))
            group = compute_group_features(
                tools.index, [key._replace(only_replacement=replacement)]
            )
            rows[index] = {
                f"{component}.{name}": float(values[0])
                for component in ("thesaurus", "embedding")
                for name, values in getattr(group, component).items()
            }
            requests.append(create_span_request(example.context, span))
            columns.append(span.group.replacements.index(replacement))
    features = pd.DataFrame.from_dict(rows, orient="index")
    scores = get_span_scorer(tools.mlm, fusion.FITTED_WEIGHTS).predict_masks(requests).mask_scores
    for name, values in fusion.get_mlm_features(scores).items():
        features[f"mlm.{name}"] = values.cpu().numpy()[np.arange(len(columns)), columns]
    return features


def fit_fusion(features: pd.DataFrame, acceptance: np.ndarray) -> dict:
    """One logistic regression, regrouped as a weighted mean of three scores from 0 to 1."""
    model = fit_logistic(features, acceptance)
    weights = pd.Series(model.coef_[0], features.columns)
    coefficients, ranges, intercept = {}, [], model.intercept_[0]
    for component in COMPONENTS:
        selected = weights.filter(like=f"{component}.")
        totals = features[selected.index] @ selected
        low, high = np.quantile(totals, [0.002, 0.998])
        scaled = {name.split(".")[1]: value for name, value in selected.items()} | {"bias": -low}
        coefficients[component] = {
            name: round(float(v / (high - low)), 5) for name, v in scaled.items()
        }
        if component == "mlm":
            prior = (np.average(totals, weights=acceptance) - low) / (high - low)
        ranges.append(float(high - low))
        intercept += low
    slope = sum(ranges)
    return coefficients | {
        "weights": [round(value / slope, 4) for value in ranges],
        "slope": round(slope, 4),
        "midpoint": round(float(-intercept / slope), 4),
        "prior_mlm_score": round(float(prior), 4),
    }


def train_adapter(
    nli: NliModel, examples: list[Example], epochs: int, learning_rate: float, resume: bool
) -> verifier.Adapter:
    model, device = nli.runner.model.requires_grad_(False), nli.runner.device
    adapter = verifier.create_adapter(nli).to(device)
    for update in adapter.updates:
        torch.nn.init.zeros_(update[1].weight)
    if resume:
        adapter.load_state_dict(load(verifier.WEIGHTS_FILE.read_bytes()))
    pairs = [create_swap_pair(example.context.original, example.swap) for example in examples]
    token_ids, bounds = verifier.encode_pairs(nli, pairs)
    targets = torch.tensor([example.acceptance for example in examples], device=device)
    weights = torch.tensor(
        [FINDING_WEIGHT**example.is_finding for example in examples], device=device
    )
    optimizer = torch.optim.AdamW(
        [p for p in adapter.parameters() if p.requires_grad], weight_decay=0.05
    )
    batch_count = len(examples) // BATCH_SIZE
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, epochs * batch_count, pct_start=0.1
    )
    lengths = torch.tensor(list(map(len, token_ids)))
    for _ in range(epochs):
        order = (lengths + 8 * torch.rand(len(lengths))).argsort()
        batches = order[: batch_count * BATCH_SIZE].view(batch_count, BATCH_SIZE)
        for rows in batches[torch.randperm(batch_count)]:
            sequences = [torch.tensor(token_ids[row]) for row in rows.tolist()]
            input_ids = pad_sequence(sequences, True, nli.runner.pad_id).to(device)
            inputs = {
                "input_ids": input_ids,
                "attention_mask": (input_ids != nli.runner.pad_id).long(),
            }
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                output = adapter(model.base_model, inputs, nli.runner.to_tensor(bounds[rows]))
            binary_cross_entropy_with_logits(output, targets[rows], weights[rows]).backward()
            torch.nn.utils.clip_grad_norm_(adapter.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    return adapter.eval()


def print_auc(name: str, examples: list[Example], scores: np.ndarray) -> None:
    table = pd.DataFrame(
        [(e.source, e.is_finding, e.acceptance > 0.5) for e in examples],
        columns=["source", "is_finding", "accepted"],
    ).assign(score=scores)
    for key, group in table.groupby(["is_finding", "source"]):
        if group["accepted"].nunique() == 2:
            print(name, *key, len(group), f"{roc_auc_score(group['accepted'], group['score']):.3f}")


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--out", type=click.Path(path_type=Path), default=PACKAGE_DIRECTORY)
@click.option("--resume", is_flag=True, help="Start from the shipped adapter.")
@click.option("--epochs", default=1)
@click.option("--learning-rate", default=1.5e-3)
def main(data: Path, out: Path, resume: bool, epochs: int, learning_rate: float) -> None:
    torch.manual_seed(0)
    loader, tools = ExampleLoader(data), Resources()
    labelled = list(loader.iter_labelled())
    examples = [*labelled, *loader.iter_swords(), *iter_antonym_swaps(labelled)]
    features = compute_features(examples, tools)
    scored = [examples[index] for index in features.index]
    acceptance = get_acceptance([example.acceptance for example in scored])
    held_out = np.array([example.is_held_out for example in scored])
    coefficients = fit_fusion(features[~held_out], acceptance[~held_out])
    fusion.COEFFICIENTS.update(coefficients)
    components = (
        fusion.compute_component_score(
            c, features.filter(like=f"{c}.").rename(columns=lambda n: n.split(".")[1])
        )
        for c in COMPONENTS
    )
    fused = fusion.fuse_scores(fusion.Weights(*coefficients["weights"]), *components)
    prior = fusion.compute_log_odds(fused).to_numpy()[held_out]

    model, tokenizer = load_pretrained(
        "AutoModelForSequenceClassification",
        defaults.VERIFIER_MODEL,
        head="NLI",
        dtype=torch.float32,
    )
    nli = NliModel(model.to(tools.device), tokenizer)
    # CoInCo's votes are a feature of the fused score, so only the verifier trains on them.
    training = [
        example for example in (*examples, *loader.iter_coinco()) if not example.is_held_out
    ]
    adapter = train_adapter(nli, training, epochs, learning_rate, resume)

    validation = [example for example in scored if example.is_held_out]
    pairs = [create_swap_pair(example.context.original, example.swap) for example in validation]
    evidence = np.column_stack([verifier.AdaptedVerifier(nli, adapter).compare(pairs), prior])
    is_labelled = np.array([example.source != SWORDS_FILE for example in validation])
    calibration = fit_logistic(evidence[is_labelled], acceptance[held_out][is_labelled])
    adapter.calibration.copy_(torch.tensor([*calibration.coef_[0], *calibration.intercept_]))
    print(f"{len(training):,} training examples. AUC on held-out rows:")
    print_auc("fused score", validation, prior)
    print_auc("trust", validation, calibration.decision_function(evidence))

    weights = {name: tensor.half().cpu() for name, tensor in adapter.state_dict().items()}
    # The calibration also identifies the verifier's weights in a run's fingerprint.
    coefficients["verifier_calibration"] = weights["calibration"].tolist()
    write_json(out / "candidates" / "swap_scores.json", coefficients)
    (out / "models").mkdir(exist_ok=True)
    save_file(weights, out / "models" / "verifier.safetensors")


if __name__ == "__main__":
    main()
