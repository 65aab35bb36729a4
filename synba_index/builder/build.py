"""The build pipeline, from source files to an index file."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress
from scipy.stats import spearmanr

from synba_index import __version__
from synba_index.builder.counterfit import counter_fit, whiten_vectors
from synba_index.builder.lexicon import add_user_pairs, build_lexicon
from synba_index.builder.neighbours import (
    find_neighbours,
    is_built_faiss_index,
    quantize_vectors,
    write_faiss_index,
)
from synba_index.builder.swaps import build_swaps
from synba_index.builder.vectors import read_vectors
from synba_index.builder.word_lists import read_pairs, read_ratings
from synba_index.errors import SynbaError, import_optional
from synba_index.index.lexicon import Lexicon
from synba_index.index.lookup import COSINE_SCALE, CandidateIndex
from synba_index.index.schema import Trait
from synba_index.index.storage import is_index_file, pack_lines, write_arrays
from synba_index.utils.files import write_atomically
from synba_index.utils.hashing import hash_file


@dataclass(frozen=True)
class BuildSettings:
    """The options of `synba-build-index`, by the same names."""

    vectors: Path
    out: Path
    already_fitted: bool = False
    synonyms: Sequence[Path] = ()
    antonyms: Sequence[Path] = ()
    neighbours: int = 50
    max_words: int = 100_000
    dimensions: int = 300
    dictionary_only: bool = False
    nltk_data: Path | None = None
    thesaurus: Path | None = None
    phrases: Path | None = None
    ratings: Path | None = None
    faiss_index: Path | None = None


@dataclass(frozen=True)
class BuildSummary:
    word_count: int
    dimension_count: int
    neighbour_count: int
    swap_count: int
    seconds: float
    correlation: float | None
    rated_pair_count: int


def build_index(settings: BuildSettings, progress: Progress | None = None) -> BuildSummary:
    start_time = time.perf_counter()
    progress = progress or Progress(disable=True)
    _validate_settings(settings)
    ratings = read_ratings(settings.ratings) if settings.ratings else []

    @contextmanager
    def track_stage(name: str) -> Iterator[None]:
        task = progress.add_task(name, total=1)
        yield
        progress.advance(task)

    with track_stage("Lexicon"):
        lexicon, lexicon_source = _load_lexicon(settings)
    english_words = {
        lexicon.words[i] for i in np.flatnonzero(lexicon.word_attributes["traits"] & Trait.ENGLISH)
    }
    is_accepted = english_words.__contains__ if settings.dictionary_only else bool
    with track_stage("Reading vectors"):
        words, matrix = read_vectors(settings.vectors, settings.max_words, is_accepted)
    if settings.already_fitted:
        unfitted = vectors = quantize_vectors(matrix)
    else:
        matrix = whiten_vectors(matrix, settings.dimensions)
        track = partial(progress.track, description="Counter-fitting")
        unfitted, vectors = (
            quantize_vectors(matrix),
            quantize_vectors(counter_fit(words, matrix, lexicon, track)),
        )
    ids, cosines = find_neighbours(
        vectors, settings.neighbours, partial(progress.track, description="Neighbours")
    )
    with track_stage("Swap table"):
        swaps = build_swaps(lexicon, words, vectors, unfitted)
    arrays = lexicon.arrays | {
        "vocabulary": pack_lines(words),
        "vectors": vectors,
        "neighbour_ids": ids,
        "neighbour_drops": -np.diff(cosines, prepend=np.int16(COSINE_SCALE)).ravel(),
        "swaps": swaps,
    }
    metadata = _create_metadata(settings, lexicon_source)
    with track_stage("Writing"):
        _check_outputs_replaceable(settings)
        # The FAISS file is renamed into place last, so that a failed write replaces neither file.
        with ExitStack() as stack:
            if settings.faiss_index:
                write_faiss_index(
                    stack.enter_context(write_atomically(settings.faiss_index)), vectors
                )
            write_arrays(settings.out, arrays, metadata)
    correlation, rated_pair_count = compute_correlation(CandidateIndex(arrays, metadata), ratings)
    seconds = time.perf_counter() - start_time
    return BuildSummary(
        len(words),
        vectors.shape[1],
        ids.shape[1],
        len(swaps),
        seconds,
        correlation,
        rated_pair_count,
    )


def compute_correlation(
    index: CandidateIndex, ratings: list[tuple[str, str, float]]
) -> tuple[float | None, int]:
    """Spearman's correlation over the pairs in the vocabulary, and their count."""
    scored = [(index.similarity(first, second), rating) for first, second, rating in ratings]
    known = [(cosine, rating) for cosine, rating in scored if cosine is not None]
    return (float(spearmanr(known).statistic) if len(known) > 2 else None), len(known)


def _get_input_paths(settings: BuildSettings) -> list[Path]:
    optional_paths = (settings.thesaurus, settings.phrases, *settings.synonyms, *settings.antonyms)
    return [settings.vectors, *filter(None, optional_paths)]


def _validate_settings(settings: BuildSettings) -> None:
    import_optional("faiss", "faiss-cpu")
    if (settings.thesaurus or settings.phrases) and not settings.nltk_data:
        raise SynbaError("--thesaurus and --phrases require --nltk-data.")
    used_paths = {
        path.resolve() for path in filter(None, [*_get_input_paths(settings), settings.ratings])
    }
    for output in filter(None, (settings.out, settings.faiss_index)):
        if output.resolve() in used_paths:
            raise SynbaError(f"{output} is named twice and would be overwritten. Use another name.")
        used_paths.add(output.resolve())
    _check_outputs_replaceable(settings)


def _check_outputs_replaceable(settings: BuildSettings) -> None:
    for flag, path, is_builder_output in (
        ("--out", settings.out, is_index_file),
        ("--faiss-index", settings.faiss_index, is_built_faiss_index),
    ):
        if path is None or not path.exists():
            continue
        if not path.is_file() or (path.stat().st_size and not is_builder_output(path)):
            raise SynbaError(
                f"{path} exists and is not an index from synba-build-index. "
                f"Choose another {flag}, or delete the file."
            )


def _load_lexicon(settings: BuildSettings) -> tuple[Lexicon, str]:
    synonyms, antonyms = (
        [pair for path in paths for pair in read_pairs(path)]
        for paths in (settings.synonyms, settings.antonyms)
    )
    if settings.nltk_data:
        lexicon = build_lexicon(settings.nltk_data, settings.thesaurus, settings.phrases)
        source = "NLTK data (WordNet, PPDB and others), wordfreq, lemminflect"
    else:
        shipped = CandidateIndex.load()
        lexicon, source = shipped.lexicon, f"the shipped index {shipped.metadata['checksum']}"
    return add_user_pairs(lexicon, synonyms, antonyms), source


def _create_metadata(settings: BuildSettings, lexicon_source: str) -> dict[str, Any]:
    sources = [
        {"name": path.name, "sha256": hash_file(path)} for path in _get_input_paths(settings)
    ]
    return {
        "built_by": f"synba {__version__}",
        "lexicon": lexicon_source,
        "sources": sources,
        "settings": {
            name: value for name, value in vars(settings).items() if isinstance(value, int)
        },
    }
