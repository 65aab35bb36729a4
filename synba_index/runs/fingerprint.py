"""The fingerprint of the attack settings, which every resumable command stores and compares."""

from dataclasses import fields
from enum import Enum
from typing import Any

from synba_index.engine.corpus import Corpus
from synba_index.engine.digest import Configurable
from synba_index.engine.interfaces import Recipe
from synba_index.runs.engine_factory import resolve_recipe
from synba_index.runs.settings import Settings
from synba_index.utils.hashing import compute_content_digest, hash_text
from synba_index.utils.object_loader import is_file_reference

# These select rows, which the caller's data digest covers, or say where the work runs.
_EXCLUDED_FIELDS = (
    "text_columns", "label_column", "no_header", "split", "limit", "sample",
    "trust_remote_code", "device", "workers", "ray_address",
    "max_total_queries", "batch_size", "rate_limit", "concurrency", "timeout",
)  # fmt: skip
# These are stored as digests, so that moving the files does not prevent resuming.
_DIGESTED_FIELDS = ("index", "generator", "corpus", "synonyms", "prompt", "request_template")
_MODEL_FIELDS = ("mlm", "sentence_model", "nli_model", "language_model")


def describe_settings(settings: Settings, recipe: Recipe) -> dict[str, Any]:
    """The fingerprint without its content digests, which are slow to compute.

    A new field of `Settings` is included unless it is listed above.
    """
    return {
        **{
            field.name: getattr(settings, field.name)
            for field in fields(settings)
            if field.name not in _EXCLUDED_FIELDS + _DIGESTED_FIELDS
        },
        **{name: str(getattr(settings, name)) for name in _MODEL_FIELDS},
        "recipe": recipe.name,
        "search": type(recipe.search).__name__.lower(),
        "weights": getattr(recipe.candidates, "weights", None),
        "target": None if settings.target is None else str(settings.target),
        "classes": list(settings.classes),
        "protect": sorted(settings.protect),
        "label_map": dict(sorted((str(old), str(new)) for old, new in settings.label_map.items())),
        "index_checksum": settings.load_resources().index.metadata["checksum"],
    }


def compute_fingerprint(settings: Settings, recipe: Recipe | None = None) -> dict[str, Any]:
    """Everything in `settings` that can change a result. The caller adds the model and the data.

    `recipe` is the resolved `settings.recipe`, if the caller already has it.
    """
    recipe = recipe or resolve_recipe(settings)
    recipe_file_digest = _compute_script_digest(settings.recipe)
    format_1_digest = hash_text(_serialize_as_format_1(recipe))[:16]
    return {
        **describe_settings(settings, recipe),
        **{
            f"{name}_digest": compute_content_digest(str(getattr(settings, name)))
            for name in _MODEL_FIELDS
        },
        # The only recipe digest that format 1 stores.
        "recipe_digest": format_1_digest + recipe_file_digest.partition("+")[0],
        "recipe_config_digest": recipe.digest(),
        "recipe_code_digest": recipe.compute_code_digest(),
        "recipe_file_digest": recipe_file_digest,
        "search_file_digest": _compute_script_digest(settings.search),
        "corpus_digest": isinstance(settings.corpus, Corpus) and settings.corpus.compute_digest(),
        "synonyms_digest": _hash_value(settings.synonyms),
        "prompt_digest": _hash_value(settings.prompt),
        "request_template_digest": _hash_value(settings.request_template),
        "generator_digest": settings.generator and compute_content_digest(str(settings.generator)),
    }


def _hash_value(value: object) -> str:
    return hash_text(ascii(value))[:16] if value else ""


def _compute_script_digest(reference: object) -> str:
    is_script = isinstance(reference, str) and is_file_reference(reference)
    return compute_content_digest(str(reference)) if is_script else ""


def _serialize_as_format_1(value: Any) -> str:
    """Unlike `Recipe.digest`, this reduces a dict, an array or a function to its name."""
    if isinstance(value, Configurable):
        name = vars(type(value)).get("config_name") or type(value).__name__
        return name + _serialize_as_format_1(list(value.get_config().items()))
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_serialize_as_format_1, value))}]"
    if isinstance(value, set | frozenset):
        return _serialize_as_format_1(sorted(value, key=str))
    if isinstance(value, str | int | float | None):
        return repr(value)
    return str(getattr(value, "__name__", type(value).__name__))
