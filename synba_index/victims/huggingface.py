"""The batched fast path for a Hugging Face classifier, used where it equals the plain path."""

import copy
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from synba_index.models.classifier import ClassifierRunner
from synba_index.text.document import Fields, Span
from synba_index.victims.gradients import SaliencyRunner, get_field_tokens
from synba_index.victims.huggingface_plain import PlainHuggingFaceVictim
from synba_index.victims.interface import (
    GradientRequest,
    Prediction,
    Saliency,
    create_predictions,
    get_probe_texts,
)
from synba_index.victims.screening import Screen, create_screen, recheck_borderline

# Their scores depend on padding, though for some weights and lengths by less than the tolerance.
_PADDING_SENSITIVE_TYPES = {"convbert", "fnet", "funnel", "nystromformer", "xlnet", "yoso"}
# Few and short, so that the start-up check takes well under a second on a CPU.
_CHECK_SAMPLE_COUNT = 3
_CHECK_TEXT_LENGTH = 120
# Relative to the largest logit, with room for rounding errors that add up over the layers.
_FLOAT32_TOLERANCE = 1e-4
_HALF_TOLERANCE = 0.05
_GRADIENT_TOLERANCE = 0.1
# In half precision, a margin below this many logits may be a rounding error of the batch.
_HALF_MIN_MARGIN = 0.25
# An upper bound on the special tokens that a tokenizer adds to a pair.
_MAX_SPECIAL_TOKENS = 8


class HuggingFaceVictim(PlainHuggingFaceVictim):
    def __init__(self, model: Any, tokenizer: Any, pipeline: Any = None) -> None:
        super().__init__(model, tokenizer, pipeline)
        self._is_half = model.dtype in (torch.float16, torch.bfloat16)
        if self._is_half and self.device.type == "cpu":
            model = copy.deepcopy(model).float()  # most CPUs emulate half precision, slowly
        options = self.tokenizer_options
        # Given max_length alone, transformers truncates unless it also pads.
        truncation = options.get("truncation", not options.get("padding"))
        max_length = options.get("max_length") if truncation else None
        self.runner = ClassifierRunner(
            model, tokenizer, min(max_length or self.max_length, self.max_length)
        )
        self.runner.tokenizer.encode_special_tokens = options.get(
            "split_special_tokens", tokenizer.split_special_tokens
        )
        if model.config.model_type in _PADDING_SENSITIVE_TYPES:
            self._disable_padding()
        self.uses_fast_path = True
        self._checked_field_counts: set[int] = set()

    def check_samples(self, sample_texts: Sequence[Fields]) -> None:
        """Fall back to equal-length batches, then to the plain path, where results differ."""
        # A text that the tokenizer rejects becomes an error row, on either path.
        sample_texts = [t for t in sample_texts if _run_check(lambda x: bool(self.tokenize(x)), t)]
        super().check_samples(sample_texts)
        probes = get_probe_texts(sample_texts)
        field_count = len(probes[0])
        texts = list(sample_texts)
        if is_first_check := field_count not in self._checked_field_counts:
            self._checked_field_counts.add(field_count)
            special_tokens = " ".join(self.tokenizer.all_special_tokens[:_MAX_SPECIAL_TOKENS])
            texts += [(text,) * field_count for text in (special_tokens, "It is long. " * 200)]
        if self.uses_fast_path and not _run_check(self._has_same_tokens, texts):
            self._disable_fast_path()
        if not self.uses_fast_path or not is_first_check:
            return
        texts = [
            tuple(field[:_CHECK_TEXT_LENGTH] for field in text)
            for text in (*sample_texts[:_CHECK_SAMPLE_COUNT], probes[1], probes[-1])
        ]
        if not _run_check(self._has_same_logits, texts):
            self._disable_padding()
            # Each text twice, so that equal-length batches have several rows.
            if not _run_check(self._has_same_logits, texts * 2):
                self._disable_fast_path()

    @property
    def supports_gradients(self) -> bool:  # type: ignore[override]
        return self._saliency_runner is not None and self.uses_fast_path

    @cached_property
    def _saliency_runner(self) -> SaliencyRunner | None:
        """The fastest runner whose gradients pass the check."""
        runners = [self.runner]
        # Without packing, an int8 copy takes one batch per length, which is slower for gradients.
        if self.screen and (self.screen.runner.is_packed or self.device.type == "cuda"):
            runners.insert(0, self.screen.runner)
        if not self.uses_fast_path:  # known only now, since `screen` runs the start-up checks
            return None
        passing = (runner for runner in runners if _run_check(_has_same_gradients, runner))
        return next(map(SaliencyRunner, passing), None)

    @cached_property
    def screen(self) -> Screen | None:
        """Created on first use, so that a command without a search converts nothing."""
        if not self._checked_field_counts:
            self.check_samples(())
        return create_screen(self.runner) if self.uses_fast_path else None

    def with_full_precision(self) -> Self:
        victim = copy.copy(self)
        victim.screen, victim._checked_field_counts = None, set(self._checked_field_counts)
        vars(victim).pop("_saliency_runner", None)
        return victim

    def has_approximation(self) -> bool:
        return self.screen is not None

    def get_recheck_margin(self) -> float:
        screen_margin = self.screen.recheck_margin if self.screen else 0.0
        return screen_margin + _HALF_MIN_MARGIN * self._is_half

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        predictions = create_predictions(self.compute_logits(texts))
        if self._is_half and self.uses_fast_path:
            return recheck_borderline(predictions, texts, self.verify, _HALF_MIN_MARGIN)
        return predictions

    def predict_approximate(self, texts: Sequence[Fields]) -> list[Prediction]:
        predictions = create_predictions(self.compute_approximate_logits(texts))
        return recheck_borderline(predictions, texts, self.predict, self.get_recheck_margin())

    def get_untruncated_spans(self, texts: Sequence[Fields]) -> list[list[Span] | None]:
        spans: list[list[Span] | None] = [None] * len(texts)
        # No tokenizer makes more tokens than bytes, apart from its special tokens.
        limit = self.runner.max_length - _MAX_SPECIAL_TOKENS
        rows = [row for row, text in enumerate(texts) if len("".join(text).encode()) > limit]
        encodings = self.runner.encode([texts[row] for row in rows], offsets=True)
        for row, encoding in zip(rows, encodings, strict=True):
            if encoding.overflowing:
                spans[row] = [
                    Span(field, tokens.starts[0], tokens.ends[-1])
                    for field, tokens in get_field_tokens(encoding).items()
                ]
        return spans

    def compute_saliency(self, requests: Sequence[GradientRequest]) -> list[Saliency]:
        return (self._saliency_runner or SaliencyRunner(self.runner)).compute_saliency(requests)

    def compute_logits(self, texts: Sequence[Fields]) -> np.ndarray:
        if self._supports_fast_path(texts):
            return self.runner.compute_logits(texts)
        return self.compute_reference_logits(texts)

    def compute_approximate_logits(self, texts: Sequence[Fields]) -> np.ndarray:
        if self._supports_fast_path(texts):
            runner = self.screen.runner if self.screen else self.runner
            logits = runner.compute_logits(texts, splice=True)
            if np.isfinite(logits).all():  # some models overflow in half precision
                return logits
        return self.compute_logits(texts)

    def _supports_fast_path(self, texts: Sequence[Fields]) -> bool:
        if len(texts[0]) not in self._checked_field_counts:
            self.check_samples(texts[:_CHECK_SAMPLE_COUNT])
        return self.uses_fast_path

    def _disable_padding(self) -> None:
        self.runner.limits = self.runner.limits._replace(max_padding=0)

    def _disable_fast_path(self) -> None:
        self.uses_fast_path = False

    def _has_same_tokens(self, texts: list[Fields]) -> bool:
        for text, encoding in zip(texts, self.runner.encode(texts), strict=True):
            inputs = self.tokenize(text)
            ids = inputs["input_ids"]
            if "attention_mask" in inputs:
                ids = ids[inputs["attention_mask"].bool()]
            if ids.flatten().tolist() != encoding.ids:
                return False
        return True

    def _has_same_logits(self, texts: list[Fields]) -> bool:
        expected = self.compute_reference_logits(texts)
        tolerance = _HALF_TOLERANCE if self._is_half else _FLOAT32_TOLERANCE
        limits = self.runner.limits
        if limits.max_padding:  # one batch, so that all but the longest text are padded
            self.runner.limits = limits._replace(max_padding=limits.max_tokens)
        try:
            actual = self.runner.compute_logits(texts)
        finally:
            self.runner.limits = limits
        return bool(abs(actual - expected).max() <= tolerance * abs(expected).max(initial=1))


def _has_same_gradients(classifier: ClassifierRunner) -> bool:
    """Whether a text's gradient exists, and is the same in a batch as alone."""
    texts = get_probe_texts(())[1::2]
    requests = [GradientRequest(text, 0, (Span(0, 0, 2),)) for text in (*texts, texts[-1])]
    runner = SaliencyRunner(classifier)
    actual = runner.compute_saliency(requests)[-1].importance
    expected = runner.compute_saliency(requests[-1:])[0].importance
    return bool(expected.all() and np.allclose(actual, expected, _GRADIENT_TOLERANCE, atol=0))


def _run_check[T](check: Callable[[T], bool], argument: T) -> bool:
    """An unsupported architecture may fail a check with any exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return check(argument)
    except Exception:
        return False
