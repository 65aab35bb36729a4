"""Trains a generator: counts the words, fits the word classifier, and finds the products."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from synba_index.data.columns import find_column
from synba_index.data.labels import infer_class_names
from synba_index.data.readers import open_table
from synba_index.engine.resources import Resources
from synba_index.errors import SynbaError
from synba_index.hardening.config import TrainingConfig
from synba_index.hardening.directory import TrainingFailedError
from synba_index.index.lexicon import Lexicon
from synba_index.lexiguard.directory import GeneratorDirectory, GeneratorRecord
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.products import find_products
from synba_index.lexiguard.word_classes import is_dictionary_word
from synba_index.lexiguard.word_classifier import WordClassifier
from synba_index.models.auxiliary import load_sentence_encoder
from synba_index.runs.settings import Settings
from synba_index.text.document import Document
from synba_index.utils.hashing import compute_content_digest, hash_text
from synba_index.utils.progress import ProgressTracker

_MAX_ATTRIBUTES = 100
# The classifier also rates the dictionary words from this Zipf frequency, in tenths.
_MIN_ZIPF = 30
_WORDS_PER_UPDATE = 2048


@dataclass(frozen=True)
class _Corpus:
    attribute_names: list[str]
    documents: list[Document]
    # Each document's index in `attribute_names`.
    attributes: list[int]


def train_generator(
    base_model: str,
    data: Any,
    out: Path,
    settings: Settings,
    config: TrainingConfig,
    track: ProgressTracker,
) -> GeneratorRecord:
    """The attribute is read from `settings.label_column`."""
    corpus, tools = _read_corpus(data, settings), settings.load_resources()
    examples = ascii([[document.fields for document in corpus.documents], corpus.attributes])
    fingerprint = {
        "base_model": base_model,
        "base_model_digest": compute_content_digest(base_model),
        "data": hash_text(examples),
        "attributes": corpus.attribute_names,
        "index_checksum": tools.index.metadata["checksum"],
        "seed": settings.seed,
        **asdict(config),
    }
    directory = GeneratorDirectory(out)
    if directory.record_path.is_file() and directory.read_record().markers:
        raise SynbaError(f"{out} holds a generator of an earlier format. Choose another --out.")
    with directory.open_for_training(GeneratorRecord(settings=fingerprint)) as record:
        if record.is_finished:
            return record
        counts = _count_words(corpus, tools.index.lexicon)
        vectors = _embed_words(list(counts), base_model, tools, track)
        classifier = WordClassifier(dict(zip(counts, vectors, strict=True)), config, settings.seed)
        # Balanced, so that a frequent attribute does not claim every word.
        sizes = np.bincount(corpus.attributes)
        balanced_counts = np.stack(list(counts.values())) * sizes.mean() / sizes
        log_probs = np.log(classifier.fit(list(counts), balanced_counts).smoothed)
        word_counts = {word: int(row.sum()) for word, row in counts.items()}
        generator = Generator(corpus.attribute_names, [], word_counts, log_probs)
        products = find_products(corpus.documents, corpus.attributes, generator, classifier, tools)
        if not products:
            raise TrainingFailedError(
                "No word predicts the attribute. Give more rows, or another column."
            )
        return directory.finish_training(
            generator.save_table,
            attributes=corpus.attribute_names,
            products=products,
            word_counts=word_counts,
        )


def _count_words(corpus: _Corpus, lexicon: Lexicon) -> dict[str, np.ndarray]:
    """Each word's number of texts by attribute. Common words that the corpus lacks have zeros."""
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(corpus.attribute_names)))
    for document, attribute in zip(corpus.documents, corpus.attributes, strict=True):
        for word in {word.lower for word in document.words}:
            counts[word][attribute] += 1
    common_ids = np.flatnonzero(lexicon.word_attributes["zipf"] >= _MIN_ZIPF)
    common_words = (lexicon.words[word_id] for word_id in common_ids)
    words = {*counts, *(word for word in common_words if is_dictionary_word(word, lexicon))}
    return {
        word: counts[word]
        for word in sorted(words - lexicon.closed_class_words)
        if word[0].isalpha()
    }


def _embed_words(
    words: list[str], base_model: str, tools: Resources, track: ProgressTracker
) -> list[np.ndarray]:
    encoder = load_sentence_encoder(base_model, tools.device)
    on_progress = track("Embedding words", len(words))
    vectors: list[np.ndarray] = []
    for batch in batched(words, _WORDS_PER_UPDATE):
        vectors += encoder.embed(batch)
        on_progress(len(vectors))
    return vectors


def _read_corpus(data: Any, settings: Settings) -> _Corpus:
    column = settings.label_column or ""
    table = open_table(
        data, [*settings.text_columns, column], settings.split, no_header=settings.no_header
    )
    if table.columns:
        find_column(table.columns, column, "--attribute-column")
    dataset = settings.open_dataset(table)
    keys = sorted(infer_class_names(dataset.label_counts))
    dataset.class_indices = {key: index for index, key in enumerate(keys)}
    rows = [row for row in dataset.iter_rows() if not row.problem]
    labels = sorted({row.label or 0 for row in rows})
    if not 2 <= len(labels) <= _MAX_ATTRIBUTES:
        raise SynbaError(
            f"The attribute has {len(labels)} values. It needs from 2 to {_MAX_ATTRIBUTES}."
        )
    return _Corpus(
        [keys[label] for label in labels],
        [Document(row.fields[-1]) for row in rows],
        [labels.index(row.label or 0) for row in rows],
    )
