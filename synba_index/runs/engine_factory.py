"""Builds an engine from a model and `Settings`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from synba_index import defaults
from synba_index.candidates.contextual import OfflineParaphrases
from synba_index.data.columns import NO_COLUMN, find_column, normalize_name
from synba_index.data.dataset import Dataset
from synba_index.data.labels import require_class_index
from synba_index.engine.engine import Engine
from synba_index.engine.interfaces import Recipe
from synba_index.errors import SynbaError
from synba_index.recipes.registry import adapt_to_labels, choose_recipe
from synba_index.runs.settings import Settings
from synba_index.searches.exhaustive import Exhaustive
from synba_index.text.document import Fields
from synba_index.victims.interface import Victim
from synba_index.victims.labels import remove_no_label
from synba_index.victims.ledger import Ledger
from synba_index.victims.loading import load_victim
from synba_index.victims.options import is_url

# The rows in progress may cost about a quarter of max_total_queries.
_LIMIT_PER_ACTIVE_QUERY = 4


def resolve_recipe(settings: Settings) -> Recipe:
    return choose_recipe(
        settings.recipe, settings.search, settings.weights, settings.generator, settings.device
    )


def learn_domain(settings: Settings, dataset: Dataset | None) -> Settings:
    """Binds the corpus, unless the recipe would ignore it."""
    recipe = resolve_recipe(settings)
    if isinstance(recipe.candidates, OfflineParaphrases) or isinstance(recipe.search, Exhaustive):
        return settings.bind_corpus(dataset)
    return replace(settings, corpus=None)


def find_frozen_fields(settings: Settings, text_columns: tuple[str, ...]) -> list[int] | None:
    if not settings.frozen_columns:
        return None
    names = [name for name in settings.frozen_columns if normalize_name(name) != NO_COLUMN]
    frozen = {
        text_columns.index(find_column(text_columns, name, "--frozen-column")) for name in names
    }
    if len(frozen) == len(text_columns):
        raise SynbaError("Every text column is frozen. Leave one to edit.")
    return sorted(frozen)


def open_victim(
    model: Any,
    settings: Settings,
    sample_texts: Sequence[Fields],
    known_classes: Sequence[str] = (),
) -> Victim:
    """Load `model` with all the model flags in `settings`.

    No response is cached between commands. `known_classes` are the class names that the run or
    suite uses. They name the classes of a model that does not declare its own; `victim.labels` may
    then grow during `predict`.
    """
    return load_victim(
        model, sample_texts=sample_texts, options=settings, known_classes=known_classes,
        ledger=open_ledger(model, settings, cache_directory=None),
    )  # fmt: skip


def open_ledger(model: Any, settings: Settings, cache_directory: Path | None) -> Ledger | None:
    if not settings.is_metered(model):
        return None
    return Ledger(settings, cache_directory if is_url(model) else None)


def build_engine(
    model: Any,
    settings: Settings,
    text_columns: tuple[str, ...],
    sample_texts: Sequence[Fields],
    known_classes: Sequence[str] = (),
    ledger: Ledger | None = None,
) -> Engine:
    recipe, frozen_fields = resolve_recipe(settings), find_frozen_fields(settings, text_columns)
    victim = load_victim(
        model, sample_texts=sample_texts, options=settings, known_classes=known_classes,
        ledger=ledger,
    )  # fmt: skip
    if not victim.has_scores:
        recipe = adapt_to_labels(recipe, is_search_explicit=settings.search is not None)
    query_budget, max_active_rows = settings.query_budget, None
    if isinstance(recipe.search, Exhaustive):
        query_budget = query_budget or defaults.EXHAUSTIVE_QUERY_BUDGET
    if settings.max_total_queries:
        row_cost = (query_budget or defaults.EXHAUSTIVE_QUERY_BUDGET) * (settings.workers or 1)
        max_active_rows = settings.max_total_queries // (_LIMIT_PER_ACTIVE_QUERY * row_cost) or 1
    classes = remove_no_label(victim.labels)
    target = (
        None
        if settings.target is None
        else victim.labels.index(classes[require_class_index(settings.target, classes, "--target")])
    )
    return Engine(
        victim, recipe, settings.load_resources(), seed=settings.seed, target=target,
        query_budget=query_budget, protect=settings.protect, frozen_fields=frozen_fields,
        max_active_rows=max_active_rows,
    )  # fmt: skip
