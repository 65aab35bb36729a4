"""How strongly each pair of words in the index's swap table belongs together, for tying.

A resumed run must create the same tokens again, so these values must not change. They are a
logistic regression on 4,230 model-labelled swaps, for a sentence that suits the swap.
"""

import numpy as np
from scipy.special import expit

from synba_index.index.lexicon import compute_polarity
from synba_index.index.lookup import CandidateIndex
from synba_index.index.schema import LOOSE_RANK, TAGS

MIN_LINK_PROBABILITY = 0.45


def compute_link_probabilities(index: CandidateIndex) -> np.ndarray:
    """For each row of the swap table, the probability that a reader accepts it."""
    swaps, attributes = index.swaps.records, index.lexicon.word_attributes
    old_polarity, new_polarity = (
        compute_polarity(attributes[swaps[c]]) for c in ("word", "target")
    )
    part_of_speech = np.array([tag[0] for tag in TAGS])[swaps["tag"]]
    keys = swaps["word"].astype(np.int64) << 8 | swaps["tag"]
    group = np.unique_inverse(keys).inverse_indices
    is_later_sense, rating = swaps["sense"] > 1, swaps["rating"] / 9
    frequency = np.maximum(attributes["zipf"][swaps["word"]] / 10 - 4.5, 0)
    thesaurus = (
        0.3156
        - 0.45073 * (rating > 0)
        + (0.87095 + 0.15259 * is_later_sense) * rating
        + 0.05087 * (swaps["sense"] == 1)
        + 0.01268 * is_later_sense
        + 0.03154 * (swaps["rank"] >= LOOSE_RANK)
        + 0.0164 * np.log1p(swaps["rank"] % LOOSE_RANK, dtype=float)
        - 0.01209 * (swaps["returned"] > 0)
        + 0.03478 * np.log1p(swaps["siblings"], dtype=float)
        - 0.0116 * (swaps["wordnet"] / 255)
        - 0.07934 * (np.bincount(group, is_later_sense)[group] > 0)
        + 0.13083 * (swaps["share"] / 255)
        + 0.00119 * (old_polarity != 0)
        - 0.00551 * (old_polarity != new_polarity)
        + 0.00881 * (part_of_speech == "N")
        + (0.00445 - 0.01025 * frequency) * (part_of_speech == "V")
        + 0.08708 * (part_of_speech == "R")
        + 0.02858 * frequency
    )
    embedding = (
        0.31997
        - 0.04826 * (swaps["cosine"] / 100)
        + 0.94153 * (swaps["plain_cosine"] / 100)
        - 0.34534 * (swaps["paraphrase"] > 0)
    )
    score = 0.4571 * 0.7 + 0.4375 * thesaurus.clip(0, 1) + 0.1054 * embedding.clip(0, 1)
    return np.asarray(expit(10.9406 * (score - 0.4959)))
