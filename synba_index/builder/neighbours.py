"""The exact neighbour graph, from FAISS."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from synba_index.errors import import_optional
from synba_index.index.lookup import compute_scaled_cosines

_QUERY_BATCH_SIZE = 4096
# Extra neighbours requested from FAISS, so that integer reranking can reorder near-ties.
_EXTRA_NEIGHBOUR_COUNT = 16
# Identifies a FAISS file as the builder's output. FAISS ignores bytes after the index.
_FAISS_TRAILER = b"\nsynba-build-index\n"


def quantize_vectors(matrix: np.ndarray) -> np.ndarray:
    """Int8 rows with the same directions."""
    scaled = np.rint(matrix * (127 / np.abs(matrix).max(axis=1, keepdims=True)))
    return np.asarray(scaled, dtype=np.int8)


def find_neighbours(
    vectors: np.ndarray, k: int, track: Callable[[range], Iterable[int]] = iter
) -> tuple[np.ndarray, np.ndarray]:
    """Each int8 row's k nearest other rows and their scaled cosines, best first.

    Reranking FAISS's candidates in integer arithmetic, with ties broken by id, removes rounding
    differences between the CPU and the GPU.
    """
    faiss = import_optional("faiss", "faiss-cpu")
    index, unit_vectors = _create_flat_index(faiss, vectors)
    if faiss.get_num_gpus():
        index = faiss.index_cpu_to_all_gpus(index, ngpu=1)
    k = min(k, len(vectors) - 1)
    ids = np.empty((len(vectors), k), dtype=np.min_scalar_type(len(vectors)))
    cosines = np.empty(ids.shape, dtype=np.int16)
    for start in track(range(0, len(vectors), _QUERY_BATCH_SIZE)):
        rows = np.arange(start, min(start + _QUERY_BATCH_SIZE, len(vectors)))
        _, candidate_ids = index.search(
            unit_vectors[rows], min(k + _EXTRA_NEIGHBOUR_COUNT, len(vectors))
        )
        scores = compute_scaled_cosines(vectors[rows, None], vectors[candidate_ids])
        order = np.lexsort([candidate_ids, -scores, candidate_ids == rows[:, None]])[:, :k]
        ids[rows] = np.take_along_axis(candidate_ids, order, axis=1)
        cosines[rows] = np.take_along_axis(scores, order, axis=1)
    return ids, cosines


def write_faiss_index(path: Path, vectors: np.ndarray) -> None:
    faiss = import_optional("faiss", "faiss-cpu")
    index, _ = _create_flat_index(faiss, vectors)
    # Written by Python, so that a full disk raises OSError.
    path.write_bytes(faiss.serialize_index(index).tobytes() + _FAISS_TRAILER)


def is_built_faiss_index(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_FAISS_TRAILER)))
        return file.read() == _FAISS_TRAILER


def _create_flat_index(faiss: Any, vectors: np.ndarray) -> tuple[Any, np.ndarray]:
    unit_vectors = vectors.astype(np.float32)
    faiss.normalize_L2(unit_vectors)
    index = faiss.IndexFlatIP(unit_vectors.shape[1])
    index.add(unit_vectors)
    return index, unit_vectors
