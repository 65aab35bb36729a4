"""SynBA's index, score and published recipe as TextAttack components.

examples/textattack_recipe.py passes the recipe to `textattack attack --attack-from-file`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import textattack
from textattack.constraints import Constraint
from textattack.constraints.pre_transformation import (
    InputColumnModification,
    MaxModificationRate,
    RepeatModification,
)
from textattack.constraints.semantics.sentence_encoders import SentenceEncoder
from textattack.goal_functions import UntargetedClassification
from textattack.search_methods import GreedyWordSwapWIR
from textattack.shared import AbstractWordEmbedding, AttackedText
from textattack.transformations import WordSwap

from synba_index import defaults
from synba_index.engine.resources import Resources
from synba_index.index.lookup import CandidateIndex
from synba_index.runs.scorer import CandidateScorer
from synba_index.text.document import Document
from synba_index.text.variant import Candidate


class IndexEmbedding(AbstractWordEmbedding):
    """Pass it as `embedding=` to both WordSwapEmbedding and WordEmbeddingDistance."""

    def __init__(self, index: CandidateIndex | str | None = None) -> None:
        self.index = index if isinstance(index, CandidateIndex) else CandidateIndex.load(index)

    def __getitem__(self, word: str | int) -> np.ndarray | None:
        if not isinstance(word, str) and not 0 <= word < len(self.index):
            return None
        return self.index.vector(self._get_word(word))

    def word2index(self, word: str) -> int:
        if (word_id := self.index.word_id(word)) is None:
            raise KeyError(word)
        return word_id

    def index2word(self, index: int) -> str:
        return self.index.vocabulary[index]

    def get_cos_sim(self, a: str | int, b: str | int) -> float:
        if (cosine := self.index.similarity(self._get_word(a), self._get_word(b))) is None:
            raise KeyError((a, b))
        return cosine

    def get_mse_dist(self, a: str | int, b: str | int) -> float:
        """The sum of squared differences, as in TextAttack's own embedding."""
        return 2 - 2 * self.get_cos_sim(a, b)

    def nearest_neighbours(self, index: int, topn: int) -> list[int]:
        return [
            self.word2index(word) for word, _ in self.index.neighbours(self._get_word(index), topn)
        ]

    def _get_word(self, word: str | int) -> str:
        return word if isinstance(word, str) else self.index2word(word)


class WordSwapSynBA(WordSwap):
    """The candidates that a SynBA recipe allows at each word. `options` go to CandidateScorer."""

    def __init__(
        self, recipe: str = "synba-2022", max_candidates: int = 30, **options: Any
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.max_candidates = max_candidates
        self._options = options
        self._scorer: CandidateScorer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scorer": None}

    def extra_repr_keys(self) -> list[str]:
        return ["recipe", "max_candidates"]

    def _get_transformations(
        self, current_text: AttackedText, indices_to_modify: Iterable[int]
    ) -> list[AttackedText]:
        positions = _map_word_positions(current_text)
        word_indices = {
            positions[index]: index for index in sorted(indices_to_modify) if index in positions
        }
        if not word_indices:
            return []
        self._scorer = self._scorer or CandidateScorer(recipe=self.recipe, **self._options)
        (groups,) = self._scorer.score([current_text.text], [list(word_indices)])
        return [
            current_text.replace_word_at_index(word_indices[position], candidate.word)
            for position, candidates in groups.items()
            for candidate in list(filter(_is_word_swap, candidates))[: self.max_candidates]
        ]


class SentenceCosine(SentenceEncoder):
    """TextAttack's sentence constraint, with any sentence-transformers model."""

    def __init__(self, model_name: str = defaults.SENTENCE_MODEL, **options: Any) -> None:
        super().__init__(**{"threshold": 0.7, "metric": "cosine"} | options)
        self.model_name = model_name

    def encode(self, sentences: list[str]) -> np.ndarray:
        return np.array(Resources(sentence_model=self.model_name).encoder.embed(sentences))


def attack(
    model_wrapper: Any, sentence_model: str = defaults.SENTENCE_MODEL, **options: Any
) -> textattack.Attack:
    """The published recipe. Its word-level constraints act inside WordSwapSynBA."""
    constraints: list[Constraint] = [
        RepeatModification(),
        InputColumnModification(["premise", "hypothesis"], {"premise"}),
        MaxModificationRate(max_rate=0.2, min_threshold=4),
        SentenceCosine(sentence_model),
    ]
    has_gradient = isinstance(model_wrapper, textattack.models.wrappers.PyTorchModelWrapper)
    search = GreedyWordSwapWIR("gradient" if has_gradient else "delete")
    return textattack.Attack(
        UntargetedClassification(model_wrapper), constraints, WordSwapSynBA(**options), search
    )


def _is_word_swap(candidate: Candidate) -> bool:
    """TextAttack's word swaps replace exactly one word with one word."""
    return candidate.length == 1 and " " not in candidate.word


def _map_word_positions(text: AttackedText) -> dict[int, int]:
    """TextAttack's word indices to positions, for the words that both tokenize alike."""
    words = Document(text.text).words
    by_span = {(word.start, word.text): position for position, word in enumerate(words)}
    positions, end = {}, 0
    for index, word in enumerate(text.words):
        start = text.text.find(word, end)
        end = max(end, start + len(word))
        if (start, word) in by_span:
            positions[index] = by_span[start, word]
    return positions
