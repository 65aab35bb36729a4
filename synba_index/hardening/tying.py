"""Embedding tying: synonyms get nearly equal embeddings, so that a swap changes little."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from scipy import sparse
from transformers import AddedToken

from synba_index.engine.resources import Resources
from synba_index.engine.user_synonyms import USER_TRUST
from synba_index.errors import SynbaError
from synba_index.hardening.held_out_swaps import get_swap_id, is_held_out
from synba_index.hardening.synonym_links import MIN_LINK_PROBABILITY, compute_link_probabilities
from synba_index.models.classifier import get_word_embeddings

# A multi-token word is initialized from its synonyms, or else from their synonyms.
_MAX_HOPS = 2
_NO_TOKEN = -1


def tie_synonyms(
    model: Any,
    tokenizer: Any,
    resources: Resources,
    rounds: int,
    protect: Collection[str] = (),
    holds_out_swaps: bool = False,
) -> None:
    """Modify `model` and `tokenizer` in place, and freeze the embeddings so that they stay tied.

    A multi-token word first gets a new token, initialized to the mean of its synonyms. Each round
    then moves every word halfway to the mean of its synonyms.
    """
    words, graph = build_synonym_graph(resources, protect, holds_out_swaps)
    token_ids, is_eligible = _get_token_ids(tokenizer, words)
    graph = graph.multiply(is_eligible).multiply(is_eligible[:, None]).tocsr()
    original = get_word_embeddings(model).weight.detach().cpu().numpy()
    centroid = original.mean(axis=0)
    tied_ids, vectors = _smooth_vectors(
        original[token_ids] - centroid, token_ids != _NO_TOKEN, graph, rounds
    )

    new_ids = tied_ids[token_ids[tied_ids] == _NO_TOKEN]
    token_ids[new_ids] = _add_tokens(model, tokenizer, [words[word_id] for word_id in new_ids])
    weight = get_word_embeddings(model).weight.requires_grad_(False)
    weight[torch.tensor(token_ids[tied_ids])] = torch.tensor(vectors + centroid).to(weight)


def build_synonym_graph(
    resources: Resources, protect: Collection[str] = (), holds_out_swaps: bool = False
) -> tuple[list[str], Any]:
    """The words, and their symmetric sparse adjacency matrix, weighted by squared prior trust.

    The words are the lexicon's, followed by the others among the user's single-word synonyms.
    """
    lexicon, swaps = resources.index.lexicon, resources.index.swaps.records
    pairs = {(old.lower(), new.lower()) for old, new in resources.synonyms if " " not in old + new}
    pairs = {(old, new) for old, new in pairs if old != new}
    words = [
        *lexicon.words,
        *sorted({word for pair in pairs for word in pair} - lexicon.ids.keys()),
    ]
    word_ids = {word: word_id for word_id, word in enumerate(words)}
    user_links = [(word_ids[old], word_ids[new]) for old, new in sorted(pairs)]
    links = np.vstack([np.column_stack([swaps["word"], swaps["target"]]), *user_links])
    trust = np.append(compute_link_probabilities(resources.index), [USER_TRUST] * len(user_links))
    if holds_out_swaps:
        table_links = links[: len(swaps)].tolist()
        swap_ids = (get_swap_id(words[old], words[new], lexicon) for old, new in table_links)
        trust[: len(swaps)] *= [not is_held_out(swap_id) for swap_id in swap_ids]
    protected = [word_ids.get(word.lower(), -1) for word in protect]
    kept = (trust >= MIN_LINK_PROBABILITY) & ~np.isin(links, protected).any(axis=1)
    graph = sparse.csr_array(
        (trust[kept].astype(np.float32) ** 2, tuple(links[kept].T)), shape=(len(words),) * 2
    )
    return words, graph + graph.T


def _add_tokens(model: Any, tokenizer: Any, words: list[str]) -> list[int]:
    # lstrip: a word's leading space is part of its token in most vocabularies.
    tokenizer.add_tokens([AddedToken(word, single_word=True, lstrip=True) for word in words])
    if len(tokenizer) > len(get_word_embeddings(model).weight):
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    return list(tokenizer.convert_tokens_to_ids(words))


def _get_token_ids(tokenizer: Any, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's single token id or `_NO_TOKEN`, and whether it has or can get a single token."""
    encoded = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    token_ids = np.array(
        [
            ids[0] if len(ids) == 1 and ids[0] != tokenizer.unk_token_id else _NO_TOKEN
            for ids in encoded
        ]
    )
    # A word spelled like an existing subword would share its token with other words' suffixes.
    vocabulary = tokenizer.get_vocab()
    can_be_added = np.array([word.isalpha() and word not in vocabulary for word in words])
    return token_ids, (token_ids != _NO_TOKEN) | can_be_added


def _smooth_vectors(
    vectors: np.ndarray, has_token: np.ndarray, graph: Any, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the words to update, and their new vectors. `has_token` masks the valid inputs."""
    is_linked = has_token & (graph.sum(axis=1) > 0)
    if not is_linked.any():
        raise SynbaError("The tokenizer has no whole English words to tie. Use another --method.")
    norms, has_vector = np.linalg.norm(vectors, axis=1), has_token
    norms[~has_token] = norms[is_linked].mean()
    for _ in range(_MAX_HOPS):
        means, has_mean = _average_neighbours(graph, vectors, has_vector)
        vectors[has_mean & ~has_vector] = means[has_mean & ~has_vector]
        has_vector = has_vector | has_mean
    for _ in range(rounds):
        means, has_mean = _average_neighbours(graph, vectors, has_vector)
        vectors[has_mean & has_vector] = (vectors + means)[has_mean & has_vector] / 2
    tied_ids = np.flatnonzero(has_vector & (graph @ has_vector > 0))
    # Averaging shrinks the vectors, so restore their norms.
    scale = norms[tied_ids] / np.linalg.norm(vectors[tied_ids], axis=1)
    return tied_ids, vectors[tied_ids] * scale[:, None]


def _average_neighbours(
    graph: Any, vectors: np.ndarray, has_vector: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of each word's neighbours that have a vector, and whether any has one."""
    weights = graph.multiply(has_vector).tocsr()
    total_weight = weights.sum(axis=1)
    return weights @ vectors / np.maximum(total_weight, 1e-9)[:, None], total_weight > 0
