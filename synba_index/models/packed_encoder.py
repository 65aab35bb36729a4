"""The layers of a BERT-like encoder, run on a batch's tokens without padding.

It replaces the layer stack in a copy of a Hugging Face model, whose embeddings and head stay.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

# Creates one module that gives the concatenated outputs of some linear layers.
type LinearFactory = Callable[[Sequence[Any]], nn.Module]


class LayerPaths(NamedTuple):
    """Where a family of models keeps its stack of layers, and each layer its modules."""

    stack: str
    projections: tuple[str, str, str]
    attention_output: str
    attention_norm: str
    expansion: str
    activation: str
    contraction: str
    output_norm: str


BERT_PATHS = LayerPaths(
    "encoder", ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense", "attention.output.LayerNorm", "intermediate.dense",
    "intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm",
)  # fmt: skip
LAYER_PATHS = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert", "electra"), BERT_PATHS),
    "distilbert": LayerPaths(
        "transformer", ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.activation", "ffn.lin2",
        "output_layer_norm",
    ),
}  # fmt: skip


class Packing(NamedTuple):
    """Describes a padded batch whose rows are sorted by length."""

    lengths: Sequence[int]
    # The index of each real token in the flattened batch.
    token_indices: torch.Tensor
    # The index of each row's first token among the real tokens.
    row_starts: torch.Tensor


class _Group(NamedTuple):
    """Consecutive rows of one length, which attend without a mask."""

    row_count: int
    length: int


class PackedEncoder(nn.Module):
    # The runner sets both for each batch.
    packing: Packing
    # If set, the last layer runs only at this position of each row, or at one for all rows.
    output_positions: torch.Tensor | int | None = None

    def __init__(
        self, stack: Any, paths: LayerPaths, head_count: int, create_linear: LinearFactory
    ) -> None:
        super().__init__()
        self.layer = nn.ModuleList(
            _PackedLayer(layer, paths, head_count, create_linear) for layer in stack.layer
        )

    def forward(self, hidden_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

        lengths, token_indices, row_starts = self.packing
        groups = [_Group(len(list(rows)), length) for length, rows in groupby(lengths)]
        padded = hidden_states.flatten(0, 1)
        states = padded.index_select(0, token_indices)
        for layer in self.layer[:-1]:
            states = layer(states, groups)
        if self.output_positions is None:
            states = self.layer[-1](states, groups)
            states = padded.index_copy(0, token_indices, states).view_as(hidden_states)
        else:
            states = self.layer[-1](states, groups, row_starts + self.output_positions)[:, None]
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)


class _PackedLayer(nn.Module):
    def __init__(
        self, layer: nn.Module, paths: LayerPaths, head_count: int, create_linear: LinearFactory
    ) -> None:
        super().__init__()

        def convert(*names: str) -> nn.Module:
            return create_linear(list(map(layer.get_submodule, names)))

        self._head_count = head_count
        self.projections = convert(*paths.projections)
        self.attention_output = convert(paths.attention_output)
        self.attention_norm = deepcopy(layer.get_submodule(paths.attention_norm))
        self.expansion = convert(paths.expansion)
        self.activation = deepcopy(layer.get_submodule(paths.activation))
        self.contraction = convert(paths.contraction)
        self.output_norm = deepcopy(layer.get_submodule(paths.output_norm))

    def forward(
        self, states: torch.Tensor, groups: list[_Group], selected: torch.Tensor | None = None
    ) -> torch.Tensor:
        """(tokens, width) to the same shape, or to the `selected` token of each row."""
        heads = self.projections(states).unflatten(1, (3, self._head_count, -1))
        queries, keys, values = heads.unbind(dim=1)
        query_groups = groups
        if selected is not None:
            states, queries = states[selected], queries[selected]
            query_groups = [_Group(group.row_count, 1) for group in groups]
        attended = map(
            scaled_dot_product_attention,
            _split_groups(queries, query_groups),
            _split_groups(keys, groups),
            _split_groups(values, groups),
            strict=True,
        )
        context = torch.cat([group.transpose(1, 2).flatten(0, 1) for group in attended]).flatten(1)
        states = self.attention_norm(self.attention_output(context) + states)
        update = self.contraction(self.activation(self.expansion(states)))
        outputs: torch.Tensor = self.output_norm(update + states)
        return outputs


def _split_groups(heads: torch.Tensor, groups: list[_Group]) -> list[torch.Tensor]:
    """(tokens, heads, width) to a view of shape (rows, heads, length, width) per group."""
    parts = heads.split([group.row_count * group.length for group in groups])
    return [
        part.unflatten(0, group).transpose(1, 2) for part, group in zip(parts, groups, strict=True)
    ]
