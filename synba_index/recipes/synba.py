"""The default recipe, and its variant without auxiliary models."""

from synba_index.candidates.contextual import ContextualParaphrases, OfflineParaphrases
from synba_index.constraints.names import NoNames
from synba_index.constraints.phrases import PlainWordsForOtherSources
from synba_index.constraints.sentences import UnscoredEntailment
from synba_index.constraints.trust import MinTrust
from synba_index.constraints.words import MaxEditRate
from synba_index.engine.interfaces import Recipe
from synba_index.searches.ranked import Ranked

# Chosen on blind labels of film reviews. Above it, findings fall faster than their precision rises.
MIN_TRUST = 0.75
# Lets the search try swaps with an estimate down to 0.42, which the verifier may rate higher.
ESTIMATE_EXPONENT = 0.33
_POSITION_CONSTRAINTS = (NoNames(), PlainWordsForOtherSources())

SYNBA = Recipe(
    "synba",
    ContextualParaphrases(),
    Ranked(queries_per_step=8),
    (
        *_POSITION_CONSTRAINTS,
        MinTrust(MIN_TRUST, ESTIMATE_EXPONENT),
        MaxEditRate(0.2, 4),
        UnscoredEntailment(),
    ),
    repair_articles=True,
)
SYNBA_OFFLINE = Recipe(
    "synba-offline",
    OfflineParaphrases(),
    Ranked(),
    (*_POSITION_CONSTRAINTS, MinTrust(0.35), MaxEditRate(0.2, 4)),
    repair_articles=True,
)
