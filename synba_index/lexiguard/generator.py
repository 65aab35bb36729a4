"""The generator: each attribute's products, and the attributes that each word predicts."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from synba_index.errors import SynbaError
from synba_index.index.inflection import get_possible_tags, inflect_phrase
from synba_index.index.lookup import CandidateIndex
from synba_index.lexiguard.directory import GeneratorDirectory, GeneratorRecord, Product
from synba_index.lexiguard.noun_phrases import COMMON_TAG_FREQUENCY
from synba_index.lexiguard.word_classes import is_protected
from synba_index.models.loading import translate_load_errors

_TABLE_FILE = "generator.safetensors"
_TABLE_KEY = "attribute_log_probs"
# A word is common from this number of training texts.
COMMON_WORD_COUNT = 10
# A word is specific to an attribute from this log ratio to the mean of the others.
_MIN_SPECIFICITY = 1.2
# A migrated marker's odds for its attributes, by whether the association was significant.
_MARKER_ODDS = {True: 30.0, False: 4.0}


class Generator:
    def __init__(
        self,
        attributes: Sequence[str],
        products: Sequence[Product],
        word_counts: Mapping[str, int],
        log_probs: np.ndarray,
    ) -> None:
        """`log_probs` is (word, attribute), for equally frequent attributes."""
        self.attributes, self.products, self.word_counts = attributes, products, word_counts
        # The last word of each product's name, in each form.
        self.product_nouns = frozenset(
            name.rpartition(" ")[2]
            for product in products
            for name in (product.singular, product.plural)
            if name
        )
        self._rows = {word: row for row, word in enumerate(word_counts)}
        # The last row is for unknown words.
        uniform = np.full((1, len(attributes)), -np.log(len(attributes)))
        self._log_probs = np.concatenate([log_probs, uniform], dtype=np.float32)

    @classmethod
    def load(cls, path: Path) -> Generator:
        record = GeneratorDirectory(path).read_finished_record()
        if record.markers:
            return _migrate_markers(record)
        with translate_load_errors(str(path)):
            table = load_file(path / _TABLE_FILE)[_TABLE_KEY]
            table = table.reshape(len(record.word_counts), len(record.attributes))
        return cls(record.attributes, record.products, record.word_counts, table)

    def save_table(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        save_file({_TABLE_KEY: self._log_probs[:-1].astype(np.float16)}, path / _TABLE_FILE)

    def get_log_probs(self, words: Iterable[str]) -> np.ndarray:
        """(word, attribute), for lower-case words."""
        return self._log_probs[[self._rows.get(word, -1) for word in words]]

    def score_attributes(self, words: Iterable[str]) -> np.ndarray:
        """Each attribute's naive Bayes score for a text with these words."""
        return np.asarray(self.get_log_probs(sorted(set(words))).sum(axis=0))

    def is_specific(self, word: str) -> bool:
        probability = float(np.exp(self.get_log_probs([word]).max()))
        other_probability = (1 - probability) / (len(self.attributes) - 1)
        return bool(probability >= np.exp(_MIN_SPECIFICITY) * other_probability)

    def is_neutral(self, word: str) -> bool:
        """Whether the word is common under many attributes, as "quality" is in reviews."""
        return self.word_counts.get(word, 0) >= COMMON_WORD_COUNT and not self.is_specific(word)


def _migrate_markers(record: GeneratorRecord) -> Generator:
    """Every significant noun becomes a product. The stored T5 is not read."""
    lexicon, products = CandidateIndex.load().lexicon, []
    odds = np.ones((len(record.markers), len(record.attributes)))
    for row, (word, (attributes, is_significant)) in enumerate(record.markers.items()):
        odds[row, attributes] = _MARKER_ODDS[is_significant]
        is_noun = get_possible_tags(word, lexicon).get("NN", 0) >= COMMON_TAG_FREQUENCY
        if is_significant and is_noun and not is_protected(word, lexicon):
            products.append(Product(attributes[0], word, inflect_phrase(word, "NNS", lexicon)))
    word_counts = {
        word: COMMON_WORD_COUNT if marker.is_significant or not marker.attributes else 1
        for word, marker in record.markers.items()
    }
    log_probs = np.log(odds / odds.sum(axis=1, keepdims=True))
    if not products:
        raise SynbaError(
            "The generator is of an earlier format, and none of its words can be a product. "
            "Train a new one: synba lexiguard train"
        )
    return Generator(record.attributes, products, word_counts, log_probs)
