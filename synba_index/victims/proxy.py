"""Applies --classes and the cost controls to a local victim, without changing that victim."""

from collections.abc import Callable, Sequence
from itertools import batched

from synba_index.text.document import Fields, Span
from synba_index.victims.interface import GradientRequest, Prediction, Saliency, Victim
from synba_index.victims.ledger import Ledger


class VictimProxy(Victim):
    def __init__(
        self, victim: Victim, labels: list[str], batch_size: int | None, ledger: Ledger | None
    ) -> None:
        self._victim, self._batch_size, self._ledger = victim, batch_size, ledger
        self.labels, self.device = labels, victim.device
        self.has_scores, self.is_multi_label = victim.has_scores, victim.is_multi_label
        self.has_open_classes = victim.has_open_classes

    @property
    def supports_gradients(self) -> bool:  # type: ignore[override]
        return self._victim.supports_gradients

    def get_memory_size(self) -> int:
        return self._victim.get_memory_size()

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._call(self._victim.predict, texts, self._batch_size)

    def predict_approximate(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._call(self._victim.predict_approximate, texts, self._batch_size)

    def has_approximation(self) -> bool:
        return self._victim.has_approximation()

    def verify(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._call(self._victim.verify, texts, batch_size=1)

    def get_untruncated_spans(self, texts: Sequence[Fields]) -> list[list[Span] | None]:
        return self._victim.get_untruncated_spans(texts)

    def compute_saliency(self, requests: Sequence[GradientRequest]) -> list[Saliency]:
        batches = batched(requests, self._batch_size or len(requests))
        return [saliency for batch in batches for saliency in self._victim.compute_saliency(batch)]

    def get_usage(self) -> dict[str, int]:
        return self._ledger.get_usage() if self._ledger else {}

    def _call(
        self,
        predict: Callable[[Sequence[Fields]], list[Prediction]],
        texts: Sequence[Fields],
        batch_size: int | None,
    ) -> list[Prediction]:
        predictions = []
        for batch in batched(texts, batch_size or len(texts) or 1):
            if self._ledger:
                self._ledger.register_call(len(batch))
            predictions += predict(batch)
        return predictions
