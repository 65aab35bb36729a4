"""Converting answers to predictions. The sample answers select the decoder, once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synba_index import defaults
from synba_index.errors import SynbaError
from synba_index.victims.answers import Answer
from synba_index.victims.class_names import (
    ClassName,
    ClassResolver,
    expand_label_names,
    infer_open_classes,
    name_label_columns,
    sort_names,
    split_names,
)
from synba_index.victims.interface import UNMAPPED, Prediction, create_predictions
from synba_index.victims.labels import NO_LABEL
from synba_index.victims.multi_label import create_multi_label_predictions, create_set_prediction
from synba_index.victims.scores import (
    MULTI_LABEL_MESSAGE,
    THRESHOLD_MESSAGE,
    MultiLabelInterpreter,
    ScoreInterpreter,
)


class OutputDescription(NamedTuple):
    """What the user or the protocol declares about a model's output."""

    classes: Sequence[str] = ()
    # The data's class names, for a model that declares none.
    known_classes: Sequence[str] = ()
    kind: str | None = None
    is_multi_label: bool = False
    threshold: float | None = None


class Decoder(ABC):
    labels: list[str]
    has_scores = True
    has_open_classes = False

    @abstractmethod
    def decode(self, answers: Sequence[Answer]) -> list[Prediction]: ...


def create_decoder(samples: Sequence[Answer], description: OutputDescription) -> Decoder:
    if names := _find_score_names(samples, description):
        return ScoreDecoder(samples, description, names)
    rows = [sample.numbers for sample in samples if sample.numbers is not None]
    if len(rows) == len(samples):
        is_integer = all(row.dtype.kind != "f" for row in rows)
        is_choice = description.is_multi_label or all(len(row) == 1 for row in rows)
        if description.kind or not (is_integer and is_choice):
            return ScoreDecoder(samples, description)
    return (LabelSetDecoder if description.is_multi_label else LabelDecoder)(samples, description)


def _find_score_names(samples: Sequence[Answer], description: OutputDescription) -> list[str]:
    """The class names in a fixed order, if every sample has a score for each class."""
    rows = [sample.named_scores or {} for sample in samples]
    if any(row.keys() != rows[0].keys() for row in rows):
        return []
    if len(rows[0]) == 1:  # either the best class, or the only output of a binary model
        is_low = min(min(row.values()) for row in rows) < defaults.THRESHOLD
        is_binary = samples[0].choice is None and (is_low or description.kind)
        return list(rows[0]) if is_binary else []
    if len(rows[0]) < len(description.classes):
        return []
    is_ranked = all(list(row.values()) == sorted(row.values(), reverse=True) for row in rows)
    has_fixed_order = not is_ranked and all(list(row) == list(rows[0]) for row in rows)
    return list(rows[0]) if has_fixed_order else sort_names(rows[0])


class ScoreDecoder(Decoder):
    """For one score per class, by position or under `names`."""

    def __init__(
        self, samples: Sequence[Answer], description: OutputDescription, names: Sequence[str] = ()
    ) -> None:
        self._description, self._names = description, list(names)
        if description.classes and len(names) > 1:
            self._names = _order_as_classes(names, description.classes)
        rows = list(map(self._get_row, samples))
        if len({row.shape for row in rows}) > 1:
            raise SynbaError("The model's number of scores varies by text. Return one per class.")
        column_count = len(rows[0])
        if description.is_multi_label:
            self._interpreter: ScoreInterpreter | MultiLabelInterpreter = MultiLabelInterpreter(
                np.array(rows), description.kind
            )
            default_names = self._names or name_label_columns(
                column_count, description.known_classes
            )
        else:
            self._interpreter = ScoreInterpreter(np.array(rows), description.kind)
            numbers = [str(index) for index in range(max(column_count, 2))]
            default_names = self._names if len(names) > 1 else numbers
        self.labels = list(description.classes or default_names)
        if len(self.labels) != len(default_names):
            raise SynbaError(
                f"The model scores {len(default_names)} classes, but its `labels` or --classes is "
                f"{self.labels!r:.80}. Set it to a list with one name per class."
            )
        if description.is_multi_label:
            self.labels.append(NO_LABEL)
        elif description.threshold and len(self.labels) > 2:
            raise SynbaError(THRESHOLD_MESSAGE)

    def decode(self, answers: Sequence[Answer]) -> list[Prediction]:
        logits = self._interpreter.convert_to_logits(np.array(list(map(self._get_row, answers))))
        if self._description.is_multi_label:
            return create_multi_label_predictions(logits, self._description.threshold)
        predictions = create_predictions(logits, self._description.threshold)
        # The model's own choice overrides the argmax.
        return [
            prediction._replace(class_index=self._names.index(str(answer.choice)))
            if str(answer.choice) in self._names and not self._description.threshold
            else prediction
            for answer, prediction in zip(answers, predictions, strict=True)
        ]

    def _get_row(self, answer: Answer) -> np.ndarray:
        if not self._names and answer.numbers is not None:
            return answer.numbers.astype(np.float64)
        scores = answer.named_scores or {}
        if not self._names or not scores:
            raise TypeError("the model returned no scores")
        if scores.keys() != set(self._names):
            raise SynbaError(
                f"The model scored {self._names!r:.80}, and later {list(scores)!r:.80}. "
                "Return a score for every class, or list all classes with --classes."
            )
        return np.array([scores[name] for name in self._names], dtype=np.float64)


def _order_as_classes(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    resolver = ClassResolver(classes)
    indices = {
        name: resolver.resolve_class(int(name) if name.isdecimal() else name) for name in names
    }
    if sorted(indices.values()) != list(range(len(classes))):
        raise SynbaError(
            f"The model scores the classes {list(names)!r:.80}, but its `labels` or --classes is "
            f"{list(classes)!r:.80}. Use the model's names, or omit the list."
        )
    return sorted(names, key=indices.__getitem__)


class LabelDecoder(Decoder):
    """For a class name or number. Scores that cover only the best classes select one."""

    has_scores = False

    def __init__(self, samples: Sequence[Answer], description: OutputDescription) -> None:
        if description.threshold:
            raise SynbaError("--threshold needs a score for every class. Omit it.")
        choices = [choice for choice in map(self._get_choice, samples) if choice is not None]
        self.has_open_classes = not description.classes
        labels = description.classes or infer_open_classes(choices, description.known_classes)
        self._resolver = ClassResolver(labels, self.has_open_classes)
        self.labels = self._resolver.labels
        _require_mapped_answer(self.decode(samples), choices, self.labels)

    def decode(self, answers: Sequence[Answer]) -> list[Prediction]:
        choices = map(self._get_choice, answers)
        return [Prediction(self._resolver.resolve_class(choice), ()) for choice in choices]

    @staticmethod
    def _get_choice(answer: Answer) -> ClassName | None:
        choice = answer.choice
        if choice is None and answer.named_scores:
            return max(answer.named_scores, key=answer.named_scores.__getitem__)
        if answer.numbers is not None:
            choice = _get_integers(answer.numbers)
        if not isinstance(choice, list):
            return choice
        if len(choice) > 1:
            raise SynbaError(f"The model returned {choice!r:.80} for a text. {MULTI_LABEL_MESSAGE}")
        return choice[0] if choice else None


class LabelSetDecoder(Decoder):
    """For lists of names or numbers, separated names, or rows of 0 and 1."""

    has_scores = False

    def __init__(self, samples: Sequence[Answer], description: OutputDescription) -> None:
        self._threshold = description.threshold
        if self._threshold and not any(sample.named_scores for sample in samples):
            raise SynbaError("--threshold needs a score for every label. Omit it.")
        rows = [sample.numbers for sample in samples if sample.numbers is not None]
        self._is_indicator = len(rows) == len(samples) and all(
            len(row) == len(rows[0]) > 1 and np.isin(row, (0, 1)).all() for row in rows
        )
        choices = list(map(self._get_choice, samples))
        labels = description.classes
        if self._is_indicator:
            labels = labels or name_label_columns(len(rows[0]), description.known_classes)
            if len(labels) != len(rows[0]):
                raise SynbaError(f"The model has {len(rows[0])} labels. Give as many --classes.")
        self.has_open_classes = not labels
        if self.has_open_classes:
            lists = (split_names(c) if isinstance(c, str) else c or () for c in choices)
            names = [name for names in lists for name in names if str(name).casefold() != "none"]
            labels = infer_open_classes(names, expand_label_names(description.known_classes))
        self._no_label_index = len(labels)
        self._resolver = ClassResolver([*labels, NO_LABEL], self.has_open_classes)
        self.labels = self._resolver.labels
        _require_mapped_answer(self.decode(samples), choices, self.labels)

    def decode(self, answers: Sequence[Answer]) -> list[Prediction]:
        return [
            Prediction(UNMAPPED, ())
            if label_set is None
            else create_set_prediction(label_set, self._no_label_index)
            for label_set in map(self._get_label_set, answers)
        ]

    def _get_label_set(self, answer: Answer) -> set[int] | None:
        if not self._is_indicator:
            return self._resolver.resolve_label_set(self._get_choice(answer))
        row = answer.numbers
        if row is None or len(row) != self._no_label_index or not np.isin(row, (0, 1)).all():
            raise TypeError(f"the model did not return {self._no_label_index} values of 0 or 1")
        return set(np.flatnonzero(row).tolist())

    def _get_choice(self, answer: Answer) -> list[ClassName] | str | None:
        if answer.named_scores is not None:
            threshold = self._threshold or defaults.THRESHOLD
            return [name for name, score in answer.named_scores.items() if score > threshold]
        if answer.numbers is not None:
            return _get_integers(answer.numbers)
        return [answer.choice] if isinstance(answer.choice, int) else answer.choice


def _get_integers(numbers: np.ndarray) -> list[ClassName]:
    if (numbers % 1 != 0).any():
        raise TypeError("the model returned labels for some texts and scores for others")
    return [int(number) for number in numbers]


def _require_mapped_answer(
    predictions: Sequence[Prediction], choices: Sequence[object], labels: Sequence[str]
) -> None:
    if all(prediction.class_index == UNMAPPED for prediction in predictions):
        example = choices[0] if choices else None
        raise SynbaError(
            f"None of the model's {len(predictions)} sample answers, such as {example!r:.100}, is "
            f"one of the classes {list(labels)!r:.80}. Check --classes, and any --prompt."
        )
