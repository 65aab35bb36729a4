"""Published attacks. docs/recipes.md lists where each departs from its paper."""

import math

from synba_index.candidates.lexical import AnyOf, Neighbours, WordNetSynonyms
from synba_index.candidates.masked_lm import MaskedFill, UnmaskedFill
from synba_index.candidates.synba_2022 import FusedScore
from synba_index.candidates.typos import DeepWordBugTypos, TextBuggerTypos
from synba_index.constraints.sentences import SentenceSimilarity
from synba_index.constraints.words import (
    MaxEditDistance,
    MaxEditRate,
    NoStopWords,
    OnlyPlainWords,
    SamePartOfSpeech,
    WordSimilarity,
)
from synba_index.engine.interfaces import Recipe
from synba_index.searches.genetic import Genetic
from synba_index.searches.greedy import Greedy
from synba_index.searches.importance import Importance
from synba_index.text.closed_classes import TEXTFOOLER_STOP_WORDS


def _to_cosine(angular_similarity: float) -> float:
    return math.cos(math.pi * (1 - angular_similarity))


PUBLISHED_RECIPES = (
    Recipe(
        "synba-2022",  # Murro 2022
        FusedScore(),
        Greedy(),
        (
            NoStopWords(),
            OnlyPlainWords(),
            MaxEditRate(0.2, 4),
            WordSimilarity(0.6),
            SamePartOfSpeech(),
            SentenceSimilarity(0.7),
        ),
    ),
    Recipe(
        "textfooler",  # Jin et al. 2020
        Neighbours(50),
        Greedy(Importance.DELETION),
        (
            NoStopWords(TEXTFOOLER_STOP_WORDS),
            WordSimilarity(0.5),
            SamePartOfSpeech(noun_verb_swaps=True),
            SentenceSimilarity(
                _to_cosine(0.840845057), 15, against_previous=True, when="before_query"
            ),
        ),
    ),
    Recipe(
        "bae",  # Garg and Ramakrishnan 2020
        MaskedFill(50),
        Greedy(Importance.DELETION),
        (
            NoStopWords(),
            SamePartOfSpeech(noun_verb_swaps=True),
            SentenceSimilarity(0.936338023, 15, when="before_query"),
        ),
        freeze_premise=False,
    ),
    Recipe(
        "bert-attack",  # Li et al. 2020
        UnmaskedFill(48),
        Greedy(Importance.UNKNOWN_TOKEN),
        (NoStopWords(), MaxEditRate(0.4), SentenceSimilarity(0.2)),
        freeze_premise=False,
    ),
    Recipe(
        "a2t",  # Yoo and Qi 2021
        Neighbours(20),
        Greedy(),
        (
            NoStopWords(),
            MaxEditRate(0.1, 4),
            WordSimilarity(0.8),
            SamePartOfSpeech(),
            SentenceSimilarity(0.9, when="before_query"),
        ),
    ),
    Recipe(
        "pwws",  # Ren et al. 2019
        WordNetSynonyms(),
        Greedy(Importance.WEIGHTED_SALIENCY),
        (NoStopWords(),),
        freeze_premise=False,
    ),
    Recipe(
        "alzantot",  # Alzantot et al. 2018; a squared distance of 0.5 is a cosine of 0.75
        Neighbours(8),
        Genetic(),
        (NoStopWords(), MaxEditRate(0.2), WordSimilarity(0.75)),
    ),
    Recipe(
        "deepwordbug",  # Gao et al. 2018
        DeepWordBugTypos(),
        Greedy(Importance.UNKNOWN_TOKEN),
        (NoStopWords(), MaxEditDistance(30)),
        freeze_premise=False,
    ),
    Recipe(
        "textbugger",  # Li et al. 2019
        AnyOf((TextBuggerTypos(), Neighbours(5))),
        Greedy(Importance.DELETION),
        (NoStopWords(), SentenceSimilarity(_to_cosine(0.8), when="before_query")),
        freeze_premise=False,
    ),
)
