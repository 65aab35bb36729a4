"""Reducing the many shapes of a model's output to one record per text."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import torch

from synba_index.victims.class_names import ClassName

_LABEL_KEYS = (
    "label", "class", "intent", "category", "prediction", "predicted_label", "predicted_class",
    "class_name", "labels", "sentiment", "topic", "name",
)  # fmt: skip
_SCORE_KEYS = ("score", "confidence", "probability", "prob")
_SCORES_KEYS = ("scores", "probabilities", "probs", "logits")


class Answer(NamedTuple):
    """All fields are None if the model gave no answer."""

    # The class, or the list of labels, that the model chose.
    choice: ClassName | list[ClassName] | None = None
    # Scores by name. They may cover only the best classes.
    named_scores: dict[str, float] | None = None
    # Numbers by position: scores or, if they are integers, possibly class numbers.
    numbers: np.ndarray | None = None
    # An LLM's tokens, with their log-probabilities.
    tokens: Sequence[Any] = ()


def parse_answers(output: Any, text_count: int) -> list[Answer]:
    if isinstance(output, torch.Tensor):
        output = output.detach().cpu()
        output = (output.double() if output.is_floating_point() else output).numpy()
    elif hasattr(output, "columns") and all(isinstance(name, str) for name in output.columns):
        # A DataFrame. Its scores stay positional, as for any array.
        is_numeric = np.asarray(output).dtype.kind in "biuf"
        columns = list(output.columns)
        rows = np.asarray(output)
        output = rows if is_numeric else [dict(zip(columns, row, strict=True)) for row in rows]
    elif hasattr(output, "toarray"):
        output = output.toarray()
    elif hasattr(output, "__array__"):
        output = np.asarray(output)
    if isinstance(output, str | Mapping) or not np.iterable(output):
        raise TypeError(f"it returned a {type(output).__name__}, not one answer per text")
    if len(output := list(output)) != text_count:
        raise TypeError(f"it returned {len(output)} answers for {text_count} texts")
    return list(map(parse_answer, output))


def parse_answer(value: Any) -> Answer:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim < 2:
        return Answer(numbers=np.atleast_1d(value))
    value = _convert_to_builtin(value)
    if value is None or isinstance(value, str):
        return Answer(value)
    if isinstance(value, int | float):
        return Answer(numbers=np.array([value]))
    if isinstance(value, Mapping):
        return _parse_mapping({str(key): _convert_to_builtin(item) for key, item in value.items()})
    if isinstance(value, set | frozenset):
        return Answer(sorted(map(_convert_to_builtin, value)))
    if isinstance(value, Sequence):
        return _parse_sequence(list(map(_convert_to_builtin, value)))
    raise TypeError(f"it returned a {type(value).__name__} for a text")


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    return value.tolist() if hasattr(value, "tolist") else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _parse_sequence(items: list[Any]) -> Answer:
    if all(isinstance(item, str) for item in items):
        return Answer(items)
    if all(map(_is_number, items)):
        return Answer(numbers=np.array(items))
    if len(items) == 2 and isinstance(items[0], str) and _is_number(items[1]):
        return Answer(items[0], {items[0]: items[1]})
    answers = list(map(parse_answer, items))
    if all(isinstance(answer.choice, str | int) for answer in answers):
        names: list[Any] = [answer.choice for answer in answers]
        if not all(answer.named_scores for answer in answers):
            return Answer(names)
        scores = {
            name: score for answer in answers for name, score in (answer.named_scores or {}).items()
        }
        return Answer(named_scores=scores) if len(names) > 1 else answers[0]
    if len(answers) == 1:
        return answers[0]
    raise TypeError(f"it returned {items!r:.80} for a text")


def _parse_mapping(record: dict[str, Any]) -> Answer:
    scores = next((record[key] for key in _SCORES_KEYS if key in record), None)
    if isinstance(scores, list | tuple) and "labels" in record:  # zero-shot output
        return Answer(named_scores=dict(zip(map(str, record["labels"]), scores, strict=True)))
    label_key = next((key for key in _LABEL_KEYS if _is_choice(record, key)), None)
    if label_key is not None:
        choice = record[label_key]
        if isinstance(choice, Mapping | list | tuple | set):
            return parse_answer(choice)
        choice = int(choice) if isinstance(choice, bool) else choice
        if isinstance(scores, Mapping | list):
            return Answer(choice, parse_answer(scores).named_scores)
        score = next((record[key] for key in _SCORE_KEYS if _is_number(record.get(key))), None)
        return Answer(choice, None if score is None else {str(choice): score})
    if all(map(_is_number, record.values())):
        if len(record) == 1 and record.keys() <= {*_SCORE_KEYS, *_LABEL_KEYS}:
            return parse_answer(float(*record.values()))
        return Answer(named_scores=record)
    if scores is not None or len(record) == 1:
        return parse_answer(next(iter(record.values())) if scores is None else scores)
    raise TypeError(f"it returned the keys {list(record)!r:.80}, with no label or scores")


def _is_choice(record: dict[str, Any], key: str) -> bool:
    """Whether `key` holds the model's choice, and is not a class with that name."""
    if key not in record or isinstance(record[key], float):
        return False
    if not isinstance(record[key], int):
        return True
    others = (value for name, value in record.items() if name not in (key, *_SCORE_KEYS))
    return key in _LABEL_KEYS[:2] or not any(map(_is_number, others))
