import copy

import numpy as np
import pytest
import tiny
import torch

from synba_index.models.nli import NliModel
from synba_index.models.verifier import AdaptedVerifier, SwapPair, create_adapter, encode_pairs

PAIRS = [
    SwapPair("it is a ", "dull", "it is an ", "awful bad", " film"),
    SwapPair("", "the plot", "", "this", " is dull and the cast is not good at all"),
]


@pytest.fixture
def parts():
    names = dict(enumerate(["contradiction", "entailment", "neutral"]))
    return tiny.model("deberta-v2", id2label=names, position_buckets=32, share_att_key=True)


def test_cropped_positions_equal_the_plain_model(parts):
    model, tokenizer = parts
    texts = [PAIRS[0].texts, (tiny.TEXTS[0], tiny.TEXTS[1][:60])]
    expected = [
        model(**tokenizer(*pair, return_tensors="pt", truncation=True, max_length=128))
        .logits.softmax(1)[0, 1]
        .item()
        for pair in texts
    ]
    nli = NliModel(model, tokenizer)
    assert [nli.infer([pair])[0].entailment for pair in texts] == pytest.approx(expected, abs=1e-4)


def test_token_bounds_cover_the_old_and_new_wording(parts):
    token_ids, bounds = encode_pairs(NliModel(*parts), PAIRS)
    for pair, ids, sides in zip(PAIRS, token_ids, bounds, strict=True):
        assert [parts[1].decode(ids[start:stop]) for start, stop in sides] == [pair.old, pair.new]


def test_adapter_equals_merged_weights_and_leaves_the_model_unchanged(parts):
    merged = copy.deepcopy(parts[0]).base_model
    nli = NliModel(*parts)
    before, adapter = nli.infer([PAIRS[0].texts]), create_adapter(nli)
    suffixes = ("query_proj", "value_proj", "intermediate.dense")
    layers = [module for name, module in merged.named_modules() if name.endswith(suffixes)]
    expected = []
    with torch.no_grad():
        for layer, (down, up) in zip(layers, adapter.updates, strict=True):
            layer.weight += up.weight @ down.weight
        for ids, sides in zip(*encode_pairs(nli, PAIRS), strict=True):
            states = merged(torch.tensor([ids])).last_hidden_state[0]
            old, new = (states[start:stop].mean(0) for start, stop in sides)
            expected.append(adapter.head(torch.cat([states[0], old, new, old * new])).item())
    assert np.allclose(AdaptedVerifier(nli, adapter).compare(PAIRS), expected, atol=1e-4)
    assert nli.infer([PAIRS[0].texts]) == before
