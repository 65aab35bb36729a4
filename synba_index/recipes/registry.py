"""Resolves the names of recipes and searches."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name

from synba_index.candidates.contextual import OfflineParaphrases
from synba_index.candidates.synba_2022 import FusedScore
from synba_index.candidates.weights import Weights
from synba_index.engine.interfaces import Recipe, Search
from synba_index.errors import SynbaError
from synba_index.recipes.published import PUBLISHED_RECIPES
from synba_index.recipes.synba import SYNBA, SYNBA_OFFLINE
from synba_index.searches.exhaustive import Exhaustive
from synba_index.searches.genetic import Genetic
from synba_index.searches.greedy import Greedy
from synba_index.searches.ranked import Beam, Ranked
from synba_index.utils.object_loader import is_file_reference, load_object

RECIPES = {recipe.name: recipe for recipe in (SYNBA, SYNBA_OFFLINE, *PUBLISHED_RECIPES)}
# Recipes that need a trained generator: the import path of a function of (generator, device).
GENERATOR_RECIPES = {"lexiguard": "synba_index.lexiguard.recipe:create_recipe"}
SEARCHES = {
    "ranked": Ranked(),
    "beam": Beam(),
    "greedy": Greedy(),
    "genetic": Genetic(),
    "exhaustive": Exhaustive(),
}


def choose_recipe(
    recipe: str | Recipe,
    search: str | Search | None = None,
    weights: Sequence[float] | None = None,
    generator: str | Path | None = None,
    device: str | None = None,
) -> Recipe:
    """A recipe by name or from `file.py:name`, with another search or other weights if given."""
    if isinstance(recipe, str) and (factory_path := GENERATOR_RECIPES.get(recipe.lower())):
        if generator is None:
            raise SynbaError(
                f"The {recipe} recipe needs --generator (generator= in Python). "
                f"See: synba {recipe.lower()} train -h"
            )
        recipe = resolve_name(factory_path)(Path(generator), device)
    resolved = _resolve_component(recipe, RECIPES | GENERATOR_RECIPES, Recipe)
    if search is not None:
        resolved = resolved.replace(search=_resolve_component(search, SEARCHES, Search))  # type: ignore[type-abstract]
    if weights is not None:
        if not isinstance(resolved.candidates, FusedScore | OfflineParaphrases):
            raise SynbaError(f"The recipe {resolved.name} has no weights. Use synba or synba-2022.")
        source = copy.replace(resolved.candidates, weights=Weights.validate(weights))
        resolved = resolved.replace(candidates=source)
    return resolved


def adapt_to_labels(recipe: Recipe, is_search_explicit: bool) -> Recipe:
    """The recipe for a victim without scores. A search of the user's own is kept."""
    if type(recipe.search) not in (Ranked, Beam, Greedy, Genetic):
        return recipe
    if is_search_explicit:
        raise SynbaError(
            f"The {type(recipe.search).__name__.lower()} search needs scores, but the model "
            "returns only labels. Use --search exhaustive, or omit --search."
        )
    return recipe.replace(search=Exhaustive())


def _resolve_component[T](value: object, built_in: Mapping[str, object], type_: type[T]) -> T:
    if isinstance(value, str):
        value = (
            load_object(value) if is_file_reference(value) else built_in.get(value.lower(), value)
        )
    if not isinstance(value, type_):
        raise SynbaError(
            f"{value!r} is not a {type_.__name__.lower()}. Use {', '.join(built_in)}, or a "
            f"{type_.__name__} of your own as file.py:name."
        )
    return value
