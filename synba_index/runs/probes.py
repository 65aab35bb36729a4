"""A model's scores on fixed texts. They reveal a changed or constant model."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple
from zlib import crc32

import numpy as np

from synba_index.engine.result import Result, to_fields
from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.victims.errors import VictimUnavailableError
from synba_index.victims.huggingface_plain import PlainHuggingFaceVictim
from synba_index.victims.interface import PROBE_TEXTS, UNMAPPED, Prediction, Victim, get_probe_texts

# Stored runs hold the scores of this many classes.
_MAX_CLASSES = 8
# These allow for another device or precision.
_ABSOLUTE_TOLERANCE = 0.02
_RELATIVE_TOLERANCE = 0.01
# Stored confidences are rounded to four digits.
_ORDER_TOLERANCE = 1e-3
_MAX_COMPARED_ROWS = 100
# No more than a metered victim's start-up check has already sent.
_MAX_LABELLED_SAMPLES = 8
# Codes below 1 / _RELATIVE_TOLERANCE never compare as equal to their neighbours.
_DECISION_CODE_COUNT = 89
# A few findings reveal a changed model, since they lie near its decision boundary.
_RECONFIRMED_ROW_COUNT = 4
_CONFIDENCE_TOLERANCE = 0.05
# For an unmetered function. With their findings, these rows fit in one batch.
_RECHECKED_ROW_COUNT = 32


class Probe(NamedTuple):
    # Flattened; empty if the model raised. For a model without scores, a code per decision.
    log_probs: list[float]
    # Whether any two of the probe texts and sample texts got different scores.
    varied: bool


class _StoredAnswer(NamedTuple):
    text: Fields
    names: tuple[str, ...] | None
    confidence: float | None


def probe_victim(victim: Victim, sample_texts: Sequence[Fields]) -> Probe:
    if not victim.has_scores:
        return _probe_decisions(
            victim, [*get_probe_texts(sample_texts), *sample_texts[:_MAX_LABELLED_SAMPLES]]
        )
    probe_texts = tuple(get_probe_texts(sample_texts))
    # Only a named checkpoint's victim is used again, and its weights do not change.
    cache = victim.probe_cache if isinstance(victim, PlainHuggingFaceVictim) else {}
    probe_rows = cache[probe_texts] = cache.get(probe_texts) or _compute_log_probs(
        victim, probe_texts
    )
    varied = has_different_rows(probe_rows) or has_different_rows(
        probe_rows + _compute_log_probs(victim, sample_texts)
    )
    return Probe([float(value) for row in probe_rows for value in row[:_MAX_CLASSES]], varied)


def has_different_rows(log_probs: Sequence[Sequence[float]]) -> bool:
    return bool(log_probs) and not np.allclose(log_probs, log_probs[0], rtol=0, atol=1e-6)


def _compute_log_probs(victim: Victim, texts: Sequence[Fields]) -> list[Sequence[float]]:
    rows = [prediction.log_probs for prediction in _predict(victim, texts)]
    return rows if all(rows) else []


def _predict(victim: Victim, texts: Sequence[Fields]) -> list[Prediction]:
    try:
        return victim.predict(texts) if texts else []
    except VictimUnavailableError:
        raise
    except Exception:  # A model need not accept texts from outside its domain.
        return []


def _probe_decisions(victim: Victim, texts: Sequence[Fields]) -> Probe:
    """A number per text, which depends on the names of its predicted classes."""
    decisions = [_get_names(p.decision, victim.labels) for p in _predict(victim, texts)]
    codes = [crc32(ascii(names).encode()) % _DECISION_CODE_COUNT for names in decisions]
    return Probe(list(map(float, codes)), len(set(filter(None, decisions))) > 1)


def _get_names(
    decision: int | Sequence[int] | None, classes: Sequence[str]
) -> tuple[str, ...] | None:
    if decision is None or decision == UNMAPPED:
        return None
    return tuple(
        sorted(classes[i] for i in ([decision] if isinstance(decision, int) else decision))
    )


def repeats_results(
    victim: Victim, results: Iterable[Result], classes: Sequence[str], max_query_count: int | None
) -> bool:
    """Whether the victim, with no cache, still answers as in a few `results`."""
    expected = _get_stored_answers(islice(results, _RECONFIRMED_ROW_COUNT), classes)
    expected = expected[:max_query_count]
    try:
        predictions = victim.verify([answer.text for answer in expected])
    except SynbaError:
        raise
    except Exception as error:
        raise OSError(f"The model failed on a text of the stored run ({error})") from error
    return _matches_answers(victim, predictions, expected)


def _get_stored_answers(results: Iterable[Result], classes: Sequence[str]) -> list[_StoredAnswer]:
    expected = []
    for result in results:
        for text, index, label_set, confidence in (
            (
                result.adversarial,
                result.adversarial_prediction,
                result.adversarial_label_set,
                result.adversarial_confidence,
            ),
            (
                result.original,
                result.original_prediction,
                result.original_label_set,
                result.original_confidence,
            ),
        ):
            if text is not None:
                names = _get_names(index if label_set is None else label_set, classes)
                expected.append(_StoredAnswer(to_fields(text), names, confidence))
    return expected


def _matches_answers(
    victim: Victim, predictions: Sequence[Prediction], expected: Sequence[_StoredAnswer]
) -> bool:
    """One difference among several is tolerated, since few models are exactly deterministic."""
    changed_count = 0
    for answer, prediction in zip(expected, predictions, strict=True):
        if _get_names(prediction.decision, victim.labels) != answer.names:
            changed_count += 1
        elif answer.confidence is not None and prediction.log_probs:
            confidence = np.exp(prediction.log_probs[prediction.class_index])
            changed_count += bool(abs(confidence - answer.confidence) > _CONFIDENCE_TOLERANCE)
    return changed_count <= (len(expected) > 2)


def repeats_local_results(
    victim: Victim, results: Iterable[Result], classes: Sequence[str]
) -> bool:
    """Whether a local function still classifies the first stored rows and findings as it did.

    Two functions with few distinct outputs, such as labels, often agree on all probe texts.
    Confidences are not compared, since rows stored by format 1 may hold rescaled ones.
    """
    scored = (result for result in results if result.status != "error")
    stored = _get_stored_answers(islice(scored, _RECHECKED_ROW_COUNT), classes)
    expected = [answer._replace(confidence=None) for answer in stored]
    predictions = _predict(victim, [answer.text for answer in expected])
    return not predictions or _matches_answers(victim, predictions, expected)


def has_same_scores(stored: Sequence[float], current: Sequence[float]) -> bool:
    if not (stored and current):
        return True
    return len(stored) == len(current) and np.allclose(
        stored, current, atol=_ABSOLUTE_TOLERANCE, rtol=_RELATIVE_TOLERANCE
    )


def has_rescaled_scores(
    stored: Sequence[float], current: Sequence[float], victim: Victim, results: Iterable[Result]
) -> bool:
    """Whether the stored scores are a monotonic function of the current ones.

    Format 1 could misread a model's kind of output, for example percentages as logits. That
    preserves the order of each text's classes or, for two classes, the order of the texts.
    """
    if len(stored) != len(current):
        return False
    old, new = (np.exp(scores).reshape(len(PROBE_TEXTS), -1) for scores in (stored, current))
    if len(victim.labels) > 2:
        return all(map(_has_same_order, old, new, strict=True))
    old_scores, new_scores = old[:, 1].tolist(), new[:, 1].tolist()
    scored = (result for result in results if result.status != "error")
    for result in islice(scored, _MAX_COMPARED_ROWS):
        probability = result.label_probabilities[0]
        old_scores.append(probability if result.label == 1 else 1 - probability)
        new_scores.append(np.exp(victim.predict([to_fields(result.original)])[0].log_probs[1]))
    return _has_same_order(np.array(old_scores), np.array(new_scores))


def _has_same_order(old: np.ndarray, new: np.ndarray) -> bool:
    was_higher = old[:, None] - old > _ORDER_TOLERANCE
    return bool((new[:, None] > new)[was_higher].all())
