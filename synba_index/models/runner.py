"""A Hugging Face model with a private tokenizer, run on length-sorted batches."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch.nn.attention import SDPBackend, sdpa_kernel

from synba_index.errors import SynbaError
from synba_index.models.batching import (
    BatchLimits,
    get_batch_limits,
    plan_batches,
    run_with_oom_retry,
)
from synba_index.models.memory import get_heap_trimmer
from synba_index.models.packed_encoder import BERT_PATHS, LAYER_PATHS, PackedEncoder, Packing
from synba_index.models.splicing import SplicingTokenizer

type Inputs = dict[str, torch.Tensor]
type TokenIds = Sequence[Sequence[int]]

# Encoders whose heads read one position. After the attention, a layer needs no other position.
_RESTRICTABLE_PATHS = LAYER_PATHS | {"deberta-v2": BERT_PATHS}
# Without cuDNN's attention, which builds a plan for each new batch shape.
_CUDA_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Per batch. With twice as many, DistilBERT takes a sixth longer per token.
_MAX_INT8_TOKENS = 768
_POSITION_LIMIT_KEYS = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")
# Longer than any accepted text. The tokenizers library overflows on transformers' 1e30.
_UNLIMITED_LENGTH = 1_000_000


class ModelRunner:
    def __init__(self, model: Any, tokenizer: Any, max_length: int | None = None) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise SynbaError("The tokenizer gives no offsets. Load it with AutoTokenizer.")
        self.model = model
        self.device = torch.device(model.device)
        self.is_built_in = type(model).__module__.startswith("transformers.models.")
        self.max_length = max_length or get_max_length(model, tokenizer)
        pad_ids = (getattr(get_text_config(model), "pad_token_id", None), tokenizer.pad_token_id, 0)
        self.pad_id: int = next(pad_id for pad_id in pad_ids if pad_id is not None)
        self.limits = get_batch_limits(self.device)
        # A copy, since truncation and padding are settings of the caller's object.
        self.tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.max_length, direction=tokenizer.truncation_side)
        self._truncates_right = tokenizer.truncation_side == "right"
        self._takes_type_ids = "token_type_ids" in tokenizer.model_input_names
        # XLNet and Funnel give the classification token its own type, even in a single text.
        self._always_needs_type_ids = any(self.tokenizer.encode("a").type_ids)
        self._last_attention = _find_last_attention(model) if self.is_built_in else None
        self._packed_encoder: PackedEncoder | None = None

    def with_model(self, model: Any) -> Self:
        """A runner with the same tokenizer, for a converted copy of the model."""
        runner = copy.copy(self)
        runner.model, runner._last_attention = model, None
        encoders = (module for module in model.modules() if isinstance(module, PackedEncoder))
        runner._packed_encoder = next(encoders, None)
        if runner.is_packed:
            max_tokens = _MAX_INT8_TOKENS if self.device.type == "cpu" else self.limits.max_tokens
            runner.limits = BatchLimits(max_tokens, max_padding=max_tokens)
            return runner
        if self.device.type == "cpu":
            # Padding changes rounding errors, which quantization then amplifies.
            runner.limits = self.limits._replace(max_padding=0)
        if self._last_attention is not None:
            runner._last_attention = _find_last_attention(model)
        return runner

    @property
    def is_packed(self) -> bool:
        """Whether padding costs nothing."""
        return self._packed_encoder is not None

    @cached_property
    def splicer(self) -> SplicingTokenizer:
        return SplicingTokenizer(self.tokenizer)

    def encode(self, texts: Sequence[Sequence[str]], offsets: bool = False) -> list[Encoding]:
        inputs = [text[0] if len(text) == 1 else tuple(text) for text in texts]
        encode = self.tokenizer.encode_batch if offsets else self.tokenizer.encode_batch_fast
        return list(encode(inputs))

    def get_token_ids(self, encodings: list[Encoding]) -> tuple[TokenIds, TokenIds | None]:
        """The input ids, and the type ids if the model needs them."""
        needs_type_ids = self._takes_type_ids and (
            self._always_needs_type_ids or any(encoding.n_sequences > 1 for encoding in encodings)
        )
        type_ids = [encoding.type_ids for encoding in encodings] if needs_type_ids else None
        return [encoding.ids for encoding in encodings], type_ids

    def splice(self, texts: Sequence[Sequence[str]]) -> tuple[TokenIds, TokenIds | None]:
        """As `get_token_ids(encode(texts))`, but from cached words where that is possible."""
        needs_type_ids = self._takes_type_ids and self._always_needs_type_ids
        if needs_type_ids or not self._truncates_right or max(map(len, texts)) > 1:
            return self.get_token_ids(self.encode(texts))
        prefix, suffix = self.splicer.prefix_ids, self.splicer.suffix_ids
        encode, limit = self.splicer.encode, self.max_length - len(prefix) - len(suffix)
        return [prefix + encode(text)[:limit] + suffix for (text,) in texts], None

    def run_batches[T](
        self,
        forward: Callable[[Inputs, list[int]], T],
        ids: TokenIds,
        type_ids: TokenIds | None = None,
    ) -> list[tuple[list[int], T]]:
        """Call `forward(inputs, rows)` per batch; return each batch's rows and output."""
        lengths = np.fromiter(map(len, ids), dtype=np.int64, count=len(ids))

        def run_batch(rows: list[int]) -> T:
            if self.device.type == "cpu":
                get_heap_trimmer().trim_if_grown()
            mask = np.arange(lengths[rows].max()) < lengths[rows, None]

            def pad(sequences: TokenIds, value: int) -> np.ndarray:
                padded = np.full(mask.shape, value, dtype=np.int64)
                tokens = chain.from_iterable(map(sequences.__getitem__, rows))
                padded[mask] = np.fromiter(tokens, dtype=np.int64)
                return padded

            arrays = {"input_ids": pad(ids, self.pad_id), "attention_mask": mask}
            if type_ids is not None:
                arrays["token_type_ids"] = pad(type_ids, 0)
            if self._packed_encoder is not None:
                self._packed_encoder.packing = Packing(
                    lengths[rows].tolist(),
                    self.to_tensor(np.flatnonzero(mask)),
                    self.to_tensor(lengths[rows].cumsum() - lengths[rows]),
                )
            kernels = sdpa_kernel(_CUDA_ATTENTION) if self.device.type == "cuda" else nullcontext()
            with kernels:
                tensors = self.to_tensor(list(arrays.values()))  # one copy to the device
                return forward(dict(zip(arrays, tensors, strict=True)), rows)

        batches = plan_batches(lengths.tolist(), self.limits)
        return [output for rows in batches for output in run_with_oom_retry(run_batch, rows)]

    def run(
        self,
        forward: Callable[[Inputs, list[int]], torch.Tensor],
        ids: TokenIds,
        type_ids: TokenIds | None = None,
    ) -> np.ndarray:
        """As `run_batches`, for one output row per sequence. Returns them in input order."""
        batches = self.run_batches(forward, ids, type_ids)
        order = np.argsort([row for rows, _ in batches for row in rows])
        return torch.cat([output for _, output in batches]).float().cpu().numpy()[order]

    def to_tensor(self, values: Any, dtype: Any = np.int64) -> torch.Tensor:
        tensor = torch.from_numpy(np.asarray(values, dtype=dtype))
        if self.device.type != "cuda":
            return tensor.to(self.device)
        # From pinned memory, the host does not wait for the device's earlier work.
        return tensor.pin_memory().to(self.device, non_blocking=True)

    @contextmanager
    def restrict_last_layer(self, positions: torch.Tensor | None) -> Iterator[bool]:
        """Finish the last layer at one position per row (None: the first), if supported."""
        if self._packed_encoder is not None:
            self._packed_encoder.output_positions = 0 if positions is None else positions
            try:
                yield True
            finally:
                self._packed_encoder.output_positions = None
        elif self._last_attention is not None:
            with self._last_attention.register_forward_hook(
                lambda _, __, states: select_positions(states, positions)
            ):
                yield True
        else:
            yield False


@contextmanager
def use_eval_mode(model: torch.nn.Module) -> Iterator[None]:
    """Disable dropout, then restore each module's own mode."""
    training_modules = [module for module in model.modules() if module.training]
    for module in training_modules:
        module.training = False
    try:
        yield
    finally:
        for module in training_modules:
            module.training = True


def select_positions(states: torch.Tensor, positions: torch.Tensor | None) -> torch.Tensor:
    """(batch, tokens, width) to (batch, 1, width)."""
    if positions is None:
        return states[:, :1]
    return states[torch.arange(len(states), device=states.device), positions][:, None]


def get_text_config(model: Any) -> Any:
    """A composite model, such as Gemma 3, keeps its text settings in a nested config."""
    return model.config.get_text_config()


def get_max_length(model: Any, tokenizer: Any) -> int:
    """The lower of the tokenizer's limit and the model's. Either may have none."""
    limits = [getattr(get_text_config(model), key, None) or 0 for key in _POSITION_LIMIT_KEYS]
    position_count = next((limit for limit in limits if limit > 0), _UNLIMITED_LENGTH)
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    # RoBERTa's positions start after the padding index.
    if (padding_index := getattr(table, "padding_idx", None)) is not None:
        position_count -= padding_index + 1
    return int(min(tokenizer.model_max_length, position_count))


def _find_last_attention(model: Any) -> Any:
    config = model.config
    if config.model_type not in _RESTRICTABLE_PATHS:
        return None
    # DeBERTa's optional convolution follows the first layer and needs every position.
    if getattr(config, "conv_kernel_size", 0) and config.num_hidden_layers == 1:
        return None
    paths = _RESTRICTABLE_PATHS[config.model_type]
    return model.base_model.get_submodule(paths.stack).layer[-1].get_submodule(paths.attention_norm)
