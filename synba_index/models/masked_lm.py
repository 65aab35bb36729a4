"""A masked language model whose head runs only at the mask."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from synba_index.errors import SynbaError
from synba_index.models.low_precision import CHECK_TEXTS, convert_runner, release_original
from synba_index.models.runner import Inputs, ModelRunner, select_positions

# For the mean error of the log-probabilities in a low-precision copy, in nats.
_TOLERANCE = 0.25


class MaskQuery(NamedTuple):
    """Requests the log-probabilities of `words` at a position, and the `top_k` predictions."""

    before: str
    after: str
    words: tuple[str, ...] = ()
    top_k: int = 0
    # Inserted instead of the mask; `token_index` selects which of its tokens is predicted.
    unmasked_word: str | None = None
    token_index: int = 0


class MaskPrediction(NamedTuple):
    log_probs: list[float]  # per word of the query; -inf for a word of several tokens
    top_words: list[tuple[str, float]]
    min_log_prob: float
    max_log_prob: float


class _EncodedQuery(NamedTuple):
    ids: list[int]
    position: int
    target_ids: list[int]


class _Scores[T](NamedTuple):
    """Tensors for a batch, or Python values for one query."""

    min_log_prob: T
    max_log_prob: T
    top_log_probs: T
    top_ids: T
    target_log_probs: T


class MaskedLM:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        if tokenizer.mask_token_id is None:
            raise SynbaError("The --mlm model has no mask token. Name a masked language model.")
        self.runner = ModelRunner(model, tokenizer)
        self._mask_id: int = tokenizer.mask_token_id
        self._tokenizer = self.runner.tokenizer
        self._tokenizer.no_truncation()
        # A literal [MASK] in the user's text stays text.
        self._tokenizer.encode_special_tokens = True
        self._splicer = self.runner.splicer

    def lower_precision(self) -> None:
        """Switch to a low-precision copy of the model, if there is an accurate one."""
        original, queries = self.runner, [MaskQuery(text, "") for text in CHECK_TEXTS]
        target_ids = original.to_tensor(
            [self._splicer.encode(" ".join(CHECK_TEXTS))] * len(queries)
        )

        def is_accurate(runner: ModelRunner) -> bool:
            expected = self.gather_log_probs(queries, target_ids)
            self.runner = runner
            errors = self.gather_log_probs(queries, target_ids) - expected
            return bool(errors.abs().mean() <= _TOLERANCE)

        self.runner = convert_runner(original, is_accurate) or original
        if self.runner is not original:
            release_original(self.runner.model)

    def tokenize_word(self, word: str) -> list[int]:
        return self._splicer.tokenize_word(word) or [self._mask_id]

    def predict_masks(self, queries: Sequence[MaskQuery]) -> list[MaskPrediction]:
        """One forward pass per query."""
        predictions = []
        for query, scores in zip(queries, self._score_queries(queries, True), strict=True):
            top_words = [
                (self.whole_words[token_id], log_prob)
                for token_id, log_prob in _get_top_tokens(scores, query.top_k)
                if log_prob > -math.inf
            ]
            log_probs = [
                log_prob if len(self.tokenize_word(word)) == 1 else -math.inf
                for word, log_prob in zip(query.words, scores.target_log_probs, strict=False)
            ]
            predictions.append(
                MaskPrediction(log_probs, top_words, scores.min_log_prob, scores.max_log_prob)
            )
        return predictions

    def gather_log_probs(
        self, queries: Sequence[MaskQuery], target_ids: torch.Tensor
    ) -> torch.Tensor:
        """The log-probabilities of (queries, targets) token ids at the masks, on the device."""
        encoded = [
            self._encode_query(before, [self._mask_id], after, 0, [])
            for before, after in self._encode_contexts(queries)
        ]
        positions = np.array([query.position for query in encoded])
        log_probs = torch.empty_like(target_ids, dtype=torch.float32)

        def forward(inputs: Inputs, rows: list[int]) -> None:
            indices, masks = self.runner.to_tensor([rows, positions[rows]])
            logits = self._compute_logits(inputs, masks).float()
            log_probs[indices] = logits.log_softmax(dim=1).gather(1, target_ids[indices])

        with torch.no_grad():
            self.runner.run_batches(forward, [query.ids for query in encoded])
        return log_probs

    def predict_tokens(self, queries: Sequence[MaskQuery]) -> list[list[tuple[int, float]]]:
        """Each query's `top_k` token ids and log-probabilities, subwords included."""
        return [
            _get_top_tokens(scores, query.top_k)
            for query, scores in zip(queries, self._score_queries(queries, False), strict=True)
        ]

    def decode(self, token_ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(token_ids))).strip()

    @cached_property
    def whole_words(self) -> dict[int, str]:
        """The tokens that are complete words, by id."""
        size = min(self._tokenizer.get_vocab_size(), self.runner.model.config.vocab_size)
        texts = [text.strip() for text in self._tokenizer.decode_batch([[n] for n in range(size)])]
        encodings = self._tokenizer.encode_batch_fast(
            [" " + text for text in texts], add_special_tokens=False
        )
        return {
            token_id: text
            for token_id, text in enumerate(texts)
            if text.isalpha() and encodings[token_id].ids == [token_id]
        }

    @cached_property
    def _subword_penalty(self) -> torch.Tensor:
        penalty = torch.full((self.runner.model.config.vocab_size,), -torch.inf)
        penalty[list(self.whole_words)] = 0
        return penalty.to(self.runner.device)

    def _encode_contexts(self, queries: Sequence[MaskQuery]) -> list[tuple[list[int], ...]]:
        encode = self._splicer.encode
        return [(encode(query.before.rstrip(" ")), encode(query.after)) for query in queries]

    def _encode_query(
        self, before: list[int], middle: list[int], after: list[int], index: int, targets: list[int]
    ) -> _EncodedQuery:
        prefix, suffix = self._splicer.prefix_ids, self._splicer.suffix_ids
        context_length = self.runner.max_length - len(prefix) - len(suffix) - len(middle)
        # A long text is truncated on both sides, so that the mask is always included.
        left_length = min(len(before), max(context_length // 2, context_length - len(after)))
        left = prefix + before[len(before) - left_length :]
        right = after[: context_length - left_length] + suffix
        return _EncodedQuery(left + middle + right, len(left) + index, targets)

    def _score_queries(self, queries: Sequence[MaskQuery], words_only: bool) -> list[_Scores[Any]]:
        encoded = []
        for query, (before, after) in zip(queries, self._encode_contexts(queries), strict=True):
            middle = self.tokenize_word(query.unmasked_word) if query.unmasked_word else None
            targets = [self.tokenize_word(word)[0] for word in query.words]
            encoded.append(
                self._encode_query(
                    before, middle or [self._mask_id], after, query.token_index, targets
                )
            )
        return self._score(encoded, max(query.top_k for query in queries), words_only)

    def _score(
        self, queries: list[_EncodedQuery], top_k: int, words_only: bool
    ) -> list[_Scores[Any]]:
        positions = np.array([query.position for query in queries])
        target_ids = np.zeros((len(queries), max(len(q.target_ids) for q in queries)), np.int64)
        for row, query in enumerate(queries):
            target_ids[row, : len(query.target_ids)] = query.target_ids

        def forward(inputs: Inputs, rows: list[int]) -> _Scores[torch.Tensor]:
            targets = self.runner.to_tensor(target_ids[rows])
            logits = self._compute_logits(inputs, self.runner.to_tensor(positions[rows]))
            log_probs = logits.float().log_softmax(dim=1)
            ranked = log_probs + self._subword_penalty if top_k and words_only else log_probs
            minimum, maximum = log_probs.aminmax(dim=1)
            top = ranked.topk(min(top_k, ranked.shape[1]))
            return _Scores(minimum, maximum, top.values, top.indices, log_probs.gather(1, targets))

        with torch.no_grad():
            batches = self.runner.run_batches(forward, [query.ids for query in queries])
        scores: dict[int, _Scores[Any]] = {}
        for rows, tensors in batches:
            columns = (tensor.cpu().tolist() for tensor in tensors)
            scores.update(zip(rows, map(_Scores, *columns, strict=True), strict=True))
        return [scores[row] for row in range(len(queries))]

    def _compute_logits(self, inputs: Inputs, positions: torch.Tensor) -> torch.Tensor:
        model = self.runner.model

        def restrict_output(_: Any, __: Any, output: Any) -> Any:
            if not is_restricted:
                output.last_hidden_state = select_positions(output.last_hidden_state, positions)
            return output

        with (
            self.runner.restrict_last_layer(positions) as is_restricted,
            model.base_model.register_forward_hook(restrict_output),
        ):
            logits: torch.Tensor = model(**inputs).logits
        return logits[:, 0]


def _get_top_tokens(scores: _Scores[Any], top_k: int) -> list[tuple[int, float]]:
    return list(zip(scores.top_ids[:top_k], scores.top_log_probs, strict=False))
