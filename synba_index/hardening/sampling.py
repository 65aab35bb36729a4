"""Random variants of training rows, from the index alone, so that each epoch can have new ones."""

from collections.abc import Sequence
from itertools import batched, groupby
from random import Random
from typing import NamedTuple

import numpy as np

from synba_index.engine.interfaces import Recipe
from synba_index.engine.language import is_foreign
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.scheduler import Step, run_all
from synba_index.runs.settings import Settings
from synba_index.text.document import Document, Fields
from synba_index.text.variant import Candidate, Variant
from synba_index.utils.progress import ProgressCallback

# The probability that a variant replaces a word that has candidates.
_SWAP_RATE = 0.5
_CHUNK_SIZE = 256


class _Swaps(NamedTuple):
    """A text's candidates as columns, sorted by position. Records would be much larger."""

    words: list[str]
    positions: np.ndarray
    lengths: np.ndarray
    trusts: np.ndarray


class VariantSampler:
    def __init__(
        self,
        texts: Sequence[Fields],
        recipe: Recipe,
        settings: Settings,
        frozen_fields: Sequence[int] | None,
        on_progress: ProgressCallback,
    ) -> None:
        """Only the recipe's estimates and its constraints on single swaps apply."""
        resources = settings.load_resources()

        def find_swaps(text: Fields) -> Step[_Swaps]:
            context = RecipeContext(
                Document(text), recipe, resources,
                frozen_fields=frozen_fields, protect=settings.protect,
            )  # fmt: skip
            swaps = []
            if not is_foreign(context.document, resources.index.lexicon):
                swaps = sorted(filter(context.allows, (yield from context.estimate_candidates())))
            return _Swaps(
                [swap.word for swap in swaps],
                np.array([swap.position for swap in swaps], np.int32),
                np.array([swap.length for swap in swaps], np.int16),
                np.array([swap.trust for swap in swaps], np.float32),
            )

        self._swaps: dict[Fields, _Swaps] = {}
        for index, chunk in enumerate(batched(texts, _CHUNK_SIZE)):
            self._swaps.update(zip(chunk, run_all(map(find_swaps, chunk)), strict=True))
            on_progress(index * _CHUNK_SIZE + len(chunk))

    def sample_variant(self, text: Fields, random: Random) -> Fields:
        """A text that is not one of the training rows has no variant, and is returned as it is."""
        if (swaps := self._swaps.get(text)) is None:
            return text
        positions, trusts, sampled = swaps.positions.tolist(), swaps.trusts.tolist(), []
        for position, group in groupby(range(len(positions)), positions.__getitem__):
            if random.random() < _SWAP_RATE:
                rows = list(group)
                (row,) = random.choices(rows, trusts[rows[0] : rows[-1] + 1])
                sampled.append(
                    Candidate(position, swaps.words[row], length=int(swaps.lengths[row]))
                )
        return Variant(Document(text), repair_articles=True).with_swaps(*sampled).fields
