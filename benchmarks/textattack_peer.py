"""Runs one TextAttack recipe with our vectors and encoder, and prints its metrics as JSON.

speed.py calls this with the Python of an environment that holds TextAttack, NLTK's data and SynBA.
"""

import json
import resource
import time
from itertools import islice
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import click
import torch
import transformers
from sentence_transformers import SentenceTransformer
from textattack import attack_recipes
from textattack.attack_results import SkippedAttackResult, SuccessfulAttackResult
from textattack.constraints.semantics.sentence_encoders import SentenceEncoder
from textattack.models.wrappers import HuggingFaceModelWrapper
from textattack.shared import WordEmbedding

from synba_index import defaults
from synba_index.integrations.textattack import IndexEmbedding

RECIPES = {"a2t": "A2TYoo2021", "textfooler": "TextFoolerJin2019", "pwws": "PWWSRen2019"}


class Encoder(SentenceEncoder):
    """Replaces USE and SBERT, with the recipe's own thresholds and TextAttack's own calls."""

    def __init__(
        self,
        model_name: str = "",
        threshold: float = 0.7,
        metric: str = "cosine",
        **options: object,
    ) -> None:
        super().__init__(threshold=threshold, metric=metric, **options)
        self.model = SentenceTransformer(defaults.SENTENCE_MODEL)

    def encode(self, sentences: list[str]) -> object:
        return self.model.encode(sentences, show_progress_bar=False)


def enable_dynamic_padding(tokenizer: transformers.PreTrainedTokenizerBase) -> None:
    call = type(tokenizer).__call__

    def call_with_dynamic_padding(self: object, *texts: object, **options: object) -> object:
        if options.get("padding") == "max_length":
            options["padding"] = True
        return call(self, *texts, **options)

    tokenizer.__class__ = type(
        type(tokenizer).__name__, (type(tokenizer),), {"__call__": call_with_dynamic_padding}
    )


@click.command()
@click.option("--model", required=True)
@click.option("--data", type=Path, required=True)
@click.option("--recipe", type=click.Choice(list(RECIPES)), required=True)
@click.option("--limit", type=int, required=True)
def main(model: str, data: Path, recipe: str, limit: int) -> None:
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    enable_dynamic_padding(tokenizer)
    victim = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    recipe_class = getattr(attack_recipes, RECIPES[recipe])
    with (
        patch.object(WordEmbedding, "counterfitted_GLOVE_embedding", IndexEmbedding),
        patch.multiple(
            recipe_class.__module__, UniversalSentenceEncoder=Encoder, SBERT=Encoder, create=True
        ),
        # WordSwapWordNet would download a package that English does not need.
        patch("nltk.download"),
    ):
        attack = recipe_class.build(HuggingFaceModelWrapper(victim, tokenizer))
    rows = list(map(json.loads, islice(data.read_bytes().splitlines(), limit)))
    start_time = time.perf_counter()
    results = [attack.attack(row["text"], row["label"]) for row in rows]
    seconds = time.perf_counter() - start_time
    attacked = [result for result in results if not isinstance(result, SkippedAttackResult)]
    metrics = {
        "attacked": len(attacked),
        "success": fmean(isinstance(result, SuccessfulAttackResult) for result in attacked),
        "queries": fmean(result.num_queries for result in attacked),
        "seconds": seconds,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    print(json.dumps(metrics))


if __name__ == "__main__":
    main()
