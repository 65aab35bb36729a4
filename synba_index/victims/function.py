"""A function from texts to answers as a victim."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import numpy as np

from synba_index import defaults
from synba_index.errors import SynbaError
from synba_index.models.batching import run_with_oom_retry
from synba_index.text.document import Fields
from synba_index.victims.answers import Answer, parse_answers
from synba_index.victims.calls import (
    NONDETERMINISM_MESSAGE,
    call_model,
    call_on_samples,
    is_repeated,
)
from synba_index.victims.decoders import OutputDescription, create_decoder
from synba_index.victims.interface import Prediction, Victim, get_probe_texts
from synba_index.victims.ledger import Ledger
from synba_index.victims.scores import AmbiguousScoresError

# A text near the decision boundary may change its label between two calls.
_MAX_CHANGED_FRACTION = 0.1
# The range probe has at most 20,000 characters, and takes a keyword weight of 0.1 above 1.
_RANGE_PROBE_PREFIX_LENGTH = 1000
_RANGE_PROBE_REPEAT_COUNT = 20


class FunctionVictim(Victim):
    def __init__(
        self,
        function: Callable[[list[Any]], Any],
        sample_texts: Sequence[Fields] = (),
        description: OutputDescription | None = None,
        batch_size: int | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        description = description or OutputDescription()
        self._function, self._ledger = function, ledger
        self._batch_size = batch_size or defaults.BATCH_SIZE
        texts = [*sample_texts, *get_probe_texts(sample_texts)]
        first, second = (call_on_samples(self._call, texts, has_finite_scores) for _ in range(2))
        pairs = [(first[index], second[index]) for index in sorted(first.keys() & second.keys())]
        _check_repeated_scores(pairs)
        # Decided once, so that no row's prediction depends on its batch.
        try:
            self._decoder = create_decoder(list(first.values()), description)
        except AmbiguousScoresError:
            samples = [*first.values(), *self._probe_score_range(texts)]
            self._decoder = create_decoder(samples, description)
        self.labels, self.has_scores = self._decoder.labels, self._decoder.has_scores
        self.has_open_classes = self._decoder.has_open_classes
        self.is_multi_label = description.is_multi_label
        changed_count = sum(a.decision != b.decision for a, b in map(self._decoder.decode, pairs))
        if changed_count > _MAX_CHANGED_FRACTION * len(pairs):
            raise SynbaError(NONDETERMINISM_MESSAGE)

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._decoder.decode(self._call(list(texts)))

    def get_usage(self) -> dict[str, int]:
        return self._ledger.get_usage() if self._ledger else {}

    def _probe_score_range(self, texts: list[Fields]) -> list[Answer]:
        """The answer for `texts` joined and repeated, on which additive logits leave [0, 1]."""
        prefixes = (
            " ".join(field)[:_RANGE_PROBE_PREFIX_LENGTH] for field in zip(*texts, strict=True)
        )
        probe = tuple(" ".join([prefix] * _RANGE_PROBE_REPEAT_COUNT) for prefix in prefixes)
        try:
            return list(filter(has_finite_scores, self._call([probe])))
        except SynbaError:
            raise
        except Exception:  # A model need not accept a text of this length.
            return []

    def _call(self, texts: list[Fields]) -> list[Answer]:
        return [
            answer
            for batch in batched(texts, self._batch_size)
            for _, answers in run_with_oom_retry(self._call_batch, list(batch))
            for answer in answers
        ]

    def _call_batch(self, texts: list[Fields]) -> list[Answer]:
        if self._ledger:
            self._ledger.register_call(len(texts))
        return parse_answers(call_model(self._function, texts), len(texts))


def _check_repeated_scores(pairs: list[tuple[Answer, Answer]]) -> None:
    """Scores by name may cover other classes on each call, and integers may be classes."""
    for first, second in pairs:
        is_float = first.numbers is not None and first.numbers.dtype.kind == "f"
        has_same_names = (
            first.named_scores and first.named_scores.keys() == (second.named_scores or {}).keys()
        )
        if (is_float or has_same_names) and not is_repeated(
            _get_scores(first), _get_scores(second)
        ):
            raise SynbaError(NONDETERMINISM_MESSAGE)


def has_finite_scores(answer: Answer) -> bool:
    """-inf is allowed, as the logarithm of a probability of 0."""
    return bool((_get_scores(answer) < np.inf).all())


def _get_scores(answer: Answer) -> np.ndarray:
    if answer.numbers is not None:
        return answer.numbers.astype(np.float64)
    return np.array(
        [score for _, score in sorted((answer.named_scores or {}).items())], dtype=float
    )
