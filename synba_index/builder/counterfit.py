"""Counter-fitting: pull synonyms together and push antonyms apart, near the original space."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse

from synba_index.index.lexicon import Lexicon
from synba_index.index.schema import ANY_POS, POS_OF_TAG, TAGS, Link

# The weights and rates below are tuned values; docs/index.md gives their SimLex-999 score.
_ATTRACTION_WEIGHTS = {Link.SYNONYM: 1.0, Link.PARAPHRASE: 1.0, Link.SIMILAR: 0.5}
_REPULSION_WEIGHTS = {Link.ANTONYM: 1.0, Link.OPPOSITE: 0.3}
_USER_PAIR_WEIGHT = 10.0
_ITERATION_COUNT = 12
_PREVIOUS_VECTOR_WEIGHT = 0.5
_ATTRACTION_RATE = 2.6
_REPULSION_RATE = 3.0
_TARGET_ANTONYM_COSINE = -0.2
# The leading components of word vectors mostly encode frequency.
_DROPPED_COMPONENT_COUNT = 2
_MIN_WORDS_PER_DIMENSION = 10
_PAIR_BATCH_SIZE = 50_000


def normalize_rows(matrix: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return np.asarray(matrix / np.maximum(norms, 1e-12), dtype=np.float32)


def counter_fit(
    words: list[str],
    original: np.ndarray,
    lexicon: Lexicon,
    track: Callable[[range], Iterable[int]] = iter,
) -> np.ndarray:
    """Counter-fit `original`, whose rows are the unit vectors of `words`."""
    repel = _build_pair_weights(words, lexicon, _REPULSION_WEIGHTS)
    attract = _build_pair_weights(words, lexicon, _ATTRACTION_WEIGHTS)
    attract = (attract - attract.multiply(repel > 0)).tocoo()
    repel = repel.tocoo()
    # Weight by the original cosine, which is low for the synonyms of a rare sense.
    attract.data *= np.clip(_compute_pair_cosines(original, attract), 0.05, 1)
    attract = sparse.diags_array(1 / (attract.sum(axis=1) + 0.3)) @ attract.tocsr()
    repulsion = repel.data / np.maximum(repel.sum(axis=1), 1)[repel.row]
    fitted = original
    for _ in track(range(_ITERATION_COUNT)):
        repel.data = repulsion * np.clip(
            _compute_pair_cosines(fitted, repel) - _TARGET_ANTONYM_COSINE, 0, 1
        )
        # Each iteration starts from the original vector, which preserves the vector space.
        # Only the orthogonal component of the repulsion is applied; the rest could flip the sign.
        repulsion_step: np.ndarray = repel @ fitted
        projections: np.ndarray = np.einsum("ij,ij->i", repulsion_step, fitted)
        repulsion_step -= np.einsum("ij,i->ij", fitted, projections)
        target: np.ndarray = original + _ATTRACTION_RATE * (attract @ fitted)
        target = normalize_rows(target - _REPULSION_RATE * repulsion_step)
        fitted = normalize_rows(_PREVIOUS_VECTOR_WEIGHT * fitted + target)
    return fitted


def whiten_vectors(matrix: np.ndarray, dimensions: int) -> np.ndarray:
    """Centre, keep the principal components and half-whiten them. Returns unit vectors."""
    vectors = normalize_rows(matrix)
    if len(vectors) < _MIN_WORDS_PER_DIMENSION * vectors.shape[1] or vectors.shape[1] < 10:
        return vectors  # too few rows or columns to estimate principal components
    centred = vectors - vectors.mean(axis=0)
    variances, components = np.linalg.eigh(centred.T @ centred)
    order: np.ndarray = np.argsort(-variances)
    kept: np.ndarray = order[_DROPPED_COMPONENT_COUNT : _DROPPED_COMPONENT_COUNT + dimensions]
    projected: np.ndarray = centred @ components[:, kept]
    scales: np.ndarray = np.maximum(variances[kept], 1e-6)
    return normalize_rows(projected / scales**0.25)


def _compute_pair_cosines(vectors: np.ndarray, pairs: sparse.coo_array) -> np.ndarray:
    cosines = np.empty(pairs.nnz, dtype=np.float32)
    for start in range(0, pairs.nnz, _PAIR_BATCH_SIZE):
        batch = slice(start, start + _PAIR_BATCH_SIZE)
        left: np.ndarray = vectors[pairs.row[batch]]
        right: np.ndarray = vectors[pairs.col[batch]]
        cosines[batch] = np.einsum("ij,ij->i", left, right)
    return cosines


def _build_pair_weights(
    words: list[str], lexicon: Lexicon, kinds: dict[Link, float]
) -> sparse.csr_array:
    """Symmetric weights between rows. Inflected forms inherit the pairs of their lemmas."""
    rows = lexicon.find_vector_rows(words)
    kind_weights = np.array([kinds.get(kind, 0) for kind in Link], dtype=np.float32)
    links = lexicon.links.select("kind", list(kinds))
    link_kinds: np.ndarray = links["kind"]
    link_pos: np.ndarray = links["pos"]
    is_user_pair = (link_pos == ANY_POS) & (link_kinds != Link.PARAPHRASE)
    weights: np.ndarray = kind_weights.take(link_kinds) * np.where(
        is_user_pair, _USER_PAIR_WEIGHT, 1
    )

    def build_matrix(lemma_rows: np.ndarray, mask: np.ndarray) -> sparse.csr_array:
        first: np.ndarray = lemma_rows.take(links["word"])
        second: np.ndarray = lemma_rows.take(links["target"])
        mask = mask & (first >= 0)
        mask &= second >= 0
        mask &= first != second
        entries = weights[mask], (first[mask], second[mask])
        return sparse.csr_array(entries, shape=(len(words), len(words)), dtype=np.float32)

    total = build_matrix(rows, np.ones(len(links), dtype=bool))
    for tag in map(TAGS.index, ("NNS", "VBZ", "VBD", "VBG", "JJR", "JJS")):
        forms = lexicon.forms.select("tag", [tag])
        lemma_ids: np.ndarray = forms["lemma"]
        form_rows = np.full(len(rows), -1)
        form_rows[lemma_ids] = rows.take(forms["word"])
        total = total.maximum(build_matrix(form_rows, link_pos == POS_OF_TAG[tag]))
    return total.maximum(total.T)
