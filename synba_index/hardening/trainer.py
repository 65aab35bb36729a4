"""Fine-tunes a classifier on clean examples, findings, variants and FreeLB's perturbations."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from random import Random
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import Trainer

from synba_index.hardening.examples import Example
from synba_index.hardening.freelb import FreeLB
from synba_index.hardening.sampling import VariantSampler
from synba_index.hardening.training import LengthGroupedDataset
from synba_index.models.classifier import expand_binary_logits, get_logits
from synba_index.models.runner import get_max_length

type Batch = dict[str, torch.Tensor]


def create_training_set(
    clean: Sequence[Example],
    extra_count: int,
    seed: int,
    get_findings: Callable[[int, int], Sequence[Example]],
    sampler: VariantSampler | None = None,
) -> LengthGroupedDataset[Example]:
    """The clean examples and a fixed number of extra ones, from `get_findings(epoch, count)`.

    Without findings the extra examples repeat clean ones, so every method takes the same steps.
    With `sampler`, each example gets a new variant in each epoch.
    """

    def get_examples(epoch: int) -> list[Example]:
        extra = get_findings(epoch, extra_count) or clean
        random = Random(f"{seed} {epoch}")
        examples = [*clean, *islice(cycle(random.sample(extra, len(extra))), extra_count)]
        if sampler is None:
            return examples
        return [
            row._replace(variant=sampler.sample_variant(row.fields, random)) for row in examples
        ]

    return LengthGroupedDataset(
        len(clean) + extra_count, get_examples, lambda example: sum(map(len, example.fields))
    )


def collate_examples(model: Any, tokenizer: Any, examples: Sequence[Example]) -> Batch:
    """Pad so that each example gets the logits that it would get without padding.

    The examples' variants, if any, are the second half of the batch.
    """
    config = model.config.get_text_config()
    # Left padding shifts absolute positions. XLNet needs it, since it classifies the last column.
    side = "left" if getattr(config, "summary_type", None) == "last" else "right"
    texts = [example.fields for example in examples]
    texts += [example.variant for example in examples if example.variant]
    columns = map(list, zip(*texts, strict=True))
    batch = tokenizer(
        *columns, padding=True, padding_side=side, truncation=True, return_attention_mask=True,
        max_length=get_max_length(model, tokenizer), return_tensors="pt",
    )  # fmt: skip
    # Decoders find the last token by the config's padding id, not by the tokenizer's.
    batch["input_ids"][batch["attention_mask"] == 0] = config.pad_token_id
    return {**batch, "classes": torch.tensor([example.label for example in examples])}


def compute_logits(model: Any, batch: Batch) -> torch.Tensor:
    inputs = {name: value for name, value in batch.items() if name != "classes"}
    return expand_binary_logits(get_logits(model(**inputs)))


def compute_consistency_loss(logits: torch.Tensor, variant_logits: torch.Tensor) -> torch.Tensor:
    """The mean of the two Kullback-Leibler divergences between the predictions."""
    first, second = logits.log_softmax(dim=1), variant_logits.log_softmax(dim=1)
    return ((first.exp() - second.exp()) * (first - second)).sum(dim=1).mean() / 2


class ClassifierTrainer(Trainer):
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        training_set: Any,
        arguments: Any,
        freelb: FreeLB | None,
        consistency_weight: float = 0.0,
    ) -> None:
        collate = partial(collate_examples, model, tokenizer)
        super().__init__(model, arguments, collate, training_set)
        self._freelb, self._consistency_weight = freelb, consistency_weight

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> torch.Tensor:
        logits, classes = compute_logits(model, inputs), inputs["classes"]
        if len(logits) == len(classes):
            return cross_entropy(logits, classes)
        consistency = self._consistency_weight * compute_consistency_loss(*logits.chunk(2))
        return cross_entropy(logits, classes.repeat(2)) + consistency

    def training_step(
        self, model: Any, inputs: Any, num_items_in_batch: Any = None
    ) -> torch.Tensor:
        if self._freelb is None:
            return super().training_step(model, inputs, num_items_in_batch)
        model.train()
        inputs = {name: value.to(self.args.device) for name, value in inputs.items()}
        return self._freelb.accumulate_gradients(
            self.model,
            inputs["attention_mask"],
            lambda: self.compute_loss(model, inputs),
            self.accelerator.backward,
        )
