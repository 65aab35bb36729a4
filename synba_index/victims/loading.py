"""Choosing the adapter for the user's model."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from synba_index.errors import SynbaError
from synba_index.models.loading import MissingHeadError, cache_model, choose_device, load_pretrained
from synba_index.text.document import Fields
from synba_index.utils.object_loader import is_file_reference, load_object
from synba_index.victims import serialized
from synba_index.victims.checkpoint_heads import (
    ThresholdVictim,
    ZeroShotVictim,
    find_entailment_index,
)
from synba_index.victims.class_names import has_default_names, tokenize_name
from synba_index.victims.decoders import OutputDescription
from synba_index.victims.encoder_head import EncoderWithHead, find_encoder_with_head
from synba_index.victims.function import FunctionVictim
from synba_index.victims.huggingface import HuggingFaceVictim
from synba_index.victims.huggingface_plain import PlainHuggingFaceVictim
from synba_index.victims.interface import Victim
from synba_index.victims.labels import remove_no_label
from synba_index.victims.ledger import Ledger
from synba_index.victims.options import ModelOptions, is_url
from synba_index.victims.proxy import VictimProxy
from synba_index.victims.scikit_learn import ScikitLearnVictim, SplitEstimator, split_estimator
from synba_index.victims.scikit_learn_multi_label import (
    MultiLabelEstimatorVictim,
    has_several_outputs,
)
from synba_index.victims.scores import REGRESSION_MESSAGE, OutputKind

_SCORE_METHODS = {"predict_proba": OutputKind.PROBABILITIES, "decision_function": OutputKind.LOGITS}
_ENDPOINT_OPTIONS = ("api", "model_name", "request_template", "response_path")


def load_victim(
    model: Any,
    tokenizer: Any = None,
    *,
    sample_texts: Sequence[Fields] = (),
    device: str | None = None,
    trust_remote_code: bool = False,
    options: ModelOptions | None = None,
    known_classes: Sequence[str] = (),
    ledger: Ledger | None = None,
) -> Victim:
    """`sample_texts` are rows of the data, on which the adapter is checked against the model.

    `options` replaces `device` and `trust_remote_code`. `known_classes` are the data's class
    names, for a model that declares none.
    """
    options = options or ModelOptions(device=device, trust_remote_code=trust_remote_code)
    if options.is_metered(model):
        ledger = ledger or Ledger(options)
        sample_texts = options.select_samples(model, sample_texts)
    if is_url(model):
        from synba_index.victims.http.victim import HttpVictim

        return HttpVictim(model, sample_texts, options, known_classes, ledger or Ledger(options))
    for name in _ENDPOINT_OPTIONS:
        if getattr(options, name) is not None:
            raise SynbaError(
                f"--{name.replace('_', '-')} needs a --model URL, with http:// or https://."
            )
    return _Loader(options, sample_texts, known_classes, ledger).load(model, tokenizer)


@dataclass
class _Loader:
    options: ModelOptions
    sample_texts: Sequence[Fields]
    known_classes: Sequence[str]
    ledger: Ledger | None

    def load(self, model: Any, tokenizer: Any) -> Victim:
        if isinstance(model, str | Path):
            model = load_named(str(model), self.options)
        victim = self._create_victim(model, tokenizer)
        if self.options.prompt and not isinstance(victim, ZeroShotVictim):
            raise SynbaError("--prompt needs --api openai, or an NLI model with --classes.")
        if self.options.multi_label and not victim.is_multi_label:
            raise SynbaError("The model gives each text exactly one class. Omit --multi-label.")
        if isinstance(victim, FunctionVictim) and victim is not model:
            return victim
        labels = _rename_classes(victim, self.options.classes)
        if labels is victim.labels and not self.ledger and not self.options.batch_size:
            return victim
        return VictimProxy(victim, labels, self.options.get_batch_size(), self.ledger)

    def _create_victim(self, model: Any, tokenizer: Any) -> Victim:
        device = self.options.device
        if encoder_with_head := find_encoder_with_head(model):
            return self._adapt_encoder(encoder_with_head)
        if isinstance(model, tuple) and len(model) == 2:
            model, tokenizer = model
        elif type(model).__name__ == "HuggingFaceModelWrapper":  # TextAttack's
            model, tokenizer = model.model, model.tokenizer
        elif type(model).__name__ == "TextClassificationPipeline":
            model = _create_huggingface_victim(model.model, model.tokenizer, device, model)
        elif type(model).__name__ == "ZeroShotClassificationPipeline":
            checkpoint = _create_huggingface_victim(model.model, model.tokenizer, device)
            return self._adapt_checkpoint(checkpoint, zero_shot_pipeline=model)
        if hasattr(model, "get_input_embeddings"):
            model = _create_huggingface_victim(model, tokenizer, device)
        if isinstance(model, PlainHuggingFaceVictim):
            return self._adapt_checkpoint(model)
        if isinstance(model, Victim):
            return model
        return self._adapt_object(model)

    def _adapt_checkpoint(
        self, checkpoint: PlainHuggingFaceVictim, zero_shot_pipeline: Any = None
    ) -> Victim:
        options, config = self.options, checkpoint.model.config
        if options.full_precision:
            checkpoint = checkpoint.with_full_precision()
        is_nli = find_entailment_index(checkpoint.labels) is not None
        if zero_shot_pipeline or (
            is_nli and options.classes and all(len(text) == 1 for text in self.sample_texts)
        ):
            return ZeroShotVictim(checkpoint, self.sample_texts, options, zero_shot_pipeline)
        checkpoint.check_samples(self.sample_texts)
        is_multi_label = options.multi_label or (
            config.num_labels > 1 and config.problem_type == "multi_label_classification"
        )
        if is_multi_label or options.threshold:
            return ThresholdVictim(checkpoint, is_multi_label, options.threshold)
        return checkpoint

    def _adapt_encoder(self, model: EncoderWithHead) -> Victim:
        if isinstance(model.head, torch.nn.Module):
            kind = OutputKind.PROBABILITIES if hasattr(model.head, "predict_proba") else "logits"
            is_multi_label = getattr(model.head, "multitarget", False)
            return self._adapt_function(model.score_with_module, model.labels, kind, is_multi_label)
        if not hasattr(model.head, "predict") or not hasattr(model.head, "classes_"):
            raise SynbaError(
                "The encoder's head must be a fitted scikit-learn classifier or a torch module."
            )
        head = split_estimator(model.head)
        if model.labels:
            self.known_classes = model.labels
        victim = self._adapt_estimator(SplitEstimator([model, *head.transformers], head.estimator))
        if model.labels and has_default_names(victim.labels):
            victim.labels = _rename_classes(victim, list(map(str, model.labels)))
        return victim

    def _adapt_estimator(self, split: SplitEstimator, model: Any = None) -> Victim:
        if has_several_outputs(split, self.sample_texts):
            return MultiLabelEstimatorVictim(
                split, self.sample_texts, self.known_classes, self.options.threshold
            )
        if any(hasattr(split.estimator, method) for method in _SCORE_METHODS):
            if self.options.threshold:
                raise SynbaError(
                    "An estimator's own `predict` decides. Omit --threshold, or wrap the "
                    "estimator in FixedThresholdClassifier."
                )
            return ScikitLearnVictim(split, self.sample_texts, model)
        labels = (split.estimator if model is None else model).classes_
        return self._adapt_function(lambda inputs: list(map(str, split.predict(inputs))), labels)

    def _adapt_object(self, model: Any) -> Victim:
        has_tags = hasattr(model, "__sklearn_tags__")
        if has_tags and model.__sklearn_tags__().estimator_type == "regressor":
            raise SynbaError(REGRESSION_MESSAGE)
        labels = getattr(model, "classes_", None)
        if hasattr(model, "predict") and labels is not None:
            return self._adapt_estimator(split_estimator(model), model)
        for method, output_kind in _SCORE_METHODS.items():
            if hasattr(model, method):
                return self._adapt_function(getattr(model, method), labels, output_kind)
        function = model if callable(model) else getattr(model, "predict", None)
        if function is None:
            raise SynbaError(
                f"Cannot attack a {type(model).__name__}. Give a Hugging Face classifier, a "
                "scikit-learn pipeline, a URL, or a function from texts to scores or labels."
            )
        # A module's `output` may be one of its layers.
        output = getattr(model, "output", None)
        return self._adapt_function(
            function,
            getattr(model, "labels", None),
            output if isinstance(output, str) else None,
            getattr(model, "multi_label", False) is True,
        )

    def _adapt_function(
        self,
        function: Callable[[list[Any]], Any],
        labels: Any,
        output_kind: str | None = None,
        is_multi_label: bool = False,
    ) -> Victim:
        if labels is not None and (isinstance(labels, str) or not np.iterable(labels)):
            raise SynbaError(
                f"The model's `labels` is {labels!r:.80}. Set it to a list with one name per class."
            )
        options = self.options
        description = OutputDescription(
            options.classes or [str(label) for label in (() if labels is None else labels)],
            self.known_classes,
            output_kind,
            is_multi_label or options.multi_label,
            options.threshold,
        )
        return FunctionVictim(
            function, self.sample_texts, description, options.get_batch_size(), self.ledger
        )


def _rename_classes(victim: Victim, classes: Sequence[str]) -> list[str]:
    """`classes` name the victim's numbered classes, in order. Its own names stay."""
    labels = remove_no_label(victim.labels)
    if not classes:
        return victim.labels
    is_unnamed = has_default_names(labels) or isinstance(victim, MultiLabelEstimatorVictim)
    if is_unnamed and len(labels) == len(classes) and set(labels) != set(classes):
        return [*classes, *victim.labels[len(classes) :]]
    if set(map(tokenize_name, labels)) != set(map(tokenize_name, classes)):
        raise SynbaError(
            f"The model's classes are {labels!r:.80}, not {list(classes)!r:.80}. Omit --classes, "
            "and pair other names with --label-map. Zero-shot use needs an NLI model."
        )
    return list(classes) if isinstance(victim, MultiLabelEstimatorVictim) else victim.labels


def is_checkpoint_name(name: str) -> bool:
    """False for a URL, a `file.py:name` reference and a pickle."""
    is_pickle = name.lower().endswith(serialized.PICKLE_SUFFIXES)
    return not (is_url(name) or is_file_reference(name) or is_pickle)


def load_named(name: str, options: ModelOptions) -> Any:
    if is_file_reference(name):
        return load_object(name)
    if name.lower().endswith(serialized.PICKLE_SUFFIXES):
        return serialized.load_pickle(Path(name), options.trust_remote_code)
    return _load_checkpoint(name, options.device, options.trust_remote_code)


@cache_model
def _load_checkpoint(
    name: str, device: str | None, trust_remote_code: bool
) -> PlainHuggingFaceVictim | EncoderWithHead:
    target_device = choose_device(device)
    if (head_path := Path(name, serialized.SETFIT_HEAD_FILE)).is_file():
        return serialized.load_setfit(name, head_path, device, trust_remote_code)
    try:
        model, tokenizer = load_pretrained(
            "AutoModelForSequenceClassification",
            name,
            head="classification",
            trust_remote_code=trust_remote_code,
        )
    except MissingHeadError:
        if hub_head_path := serialized.find_model_file(name, serialized.SETFIT_HEAD_FILE):
            return serialized.load_setfit(name, hub_head_path, device, trust_remote_code)
        raise
    return _create_huggingface_victim(model.to(target_device), tokenizer, device=None)


def _create_huggingface_victim(
    model: Any, tokenizer: Any, device: str | None, pipeline: Any = None
) -> PlainHuggingFaceVictim:
    if tokenizer is None:
        raise SynbaError("A live Hugging Face model needs its tokenizer: pass tokenizer=.")
    # Under torch.compile, each new batch shape and each hook would recompile the model.
    model = getattr(model, "_orig_mod", model)
    if not any("SequenceClassification" in base.__name__ for base in type(model).__mro__):
        raise SynbaError(
            f"{type(model).__name__} has no classification head. Load it with "
            "AutoModelForSequenceClassification, or wrap it in a function."
        )
    if device is not None:
        target = choose_device(device)
        if target.type != model.device.type or target.index not in (None, model.device.index):
            model = copy.deepcopy(model).to(target)
    adapter = HuggingFaceVictim if getattr(tokenizer, "is_fast", False) else PlainHuggingFaceVictim
    return adapter(model, tokenizer, pipeline)
