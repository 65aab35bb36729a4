"""LexiGuard's attack: move the review to a product of another attribute, and query the victim."""

from pathlib import Path

from synba_index.candidates.contextual import ContextualParaphrases
from synba_index.engine.interfaces import Recipe
from synba_index.lexiguard.constraints import (
    Coherence,
    KeepInvariants,
    SameStance,
    TrustedRewordings,
    WholeMove,
)
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.planning import MIN_PLAUSIBILITY
from synba_index.lexiguard.rewriting import RewriteSource
from synba_index.lexiguard.search import EveryProduct
from synba_index.models.loading import cache_model
from synba_index.recipes.synba import ESTIMATE_EXPONENT, MIN_TRUST
from synba_index.utils.hashing import compute_content_digest

# Set on development rows: see docs/lexiguard.md.
_MAX_SURPRISAL_GAIN = 4.0
_MAX_STANCE_CHANGE = 0.35


def create_recipe(generator: Path, device: str | None = None) -> Recipe:
    """The generator holds no model, so it does not use `device`."""
    return _load_recipe(str(generator))


@cache_model
def _load_recipe(path: str) -> Recipe:
    generator = Generator.load(Path(path))
    constraints = (
        KeepInvariants(),
        WholeMove(),
        TrustedRewordings(MIN_TRUST, ESTIMATE_EXPONENT),
        Coherence(MIN_PLAUSIBILITY, _MAX_SURPRISAL_GAIN),
        SameStance(_MAX_STANCE_CHANGE),
    )
    digest = compute_content_digest(path).partition("+")[0]
    source = RewriteSource(generator, digest, ContextualParaphrases())
    return Recipe("lexiguard", source, EveryProduct(), constraints, repair_articles=True)
