"""Matching the data's labels to the model's classes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from synba_index.data.messages import format_value, format_values
from synba_index.data.table import convert_to_builtin
from synba_index.errors import SynbaError

_NUMBER = re.compile(r"([+-]?\d{1,18})(?:[.,]0*)?(?:e\+?0+)?")
_BOOLEANS = {"false": "0", "true": "1", "no": "0", "yes": "1"}
# Markers of a missing label that are also used as class names.
_AMBIGUOUS_MARKERS = ("none", "null", "na", "n/a")
_MISSING_MARKERS = ("", "nan", "<na>", "-", "-1", *_AMBIGUOUS_MARKERS)
# Up to this fraction of unmatched labels are errors in single rows; more means another scheme.
_MAX_UNMATCHED_FRACTION = 0.1
_MIN_ABBREVIATION_LENGTH = 3
# "none" is a common class name, and a less common marker than the others.
_MIN_NONE_CLASS_FRACTION = 0.01


def normalize_label(value: Any) -> str:
    """One key for 1, 1.0 and " 1", and for Positive and POSITIVE."""
    if getattr(value, "shape", None) == (1,):  # a row of df[["label"]].values
        (value,) = value
    value = convert_to_builtin(value)
    key = "" if value is None else str(value).strip().casefold()
    return str(int(number[1])) if (number := _NUMBER.fullmatch(key)) else key


def is_unlabelled(key: str) -> bool:
    return key in _MISSING_MARKERS


def infer_class_names(counts: Counter[str]) -> list[str]:
    """The normalized labels that are classes, sorted.

    Among labels that are words, a marker such as "na" is a class if it is at least half as
    frequent as the least frequent other class.
    """
    names = [key for key in counts if not is_unlabelled(key)]
    if "-1" in counts and names == ["1"]:
        names.append("-1")
    elif names and not all(map(_NUMBER.fullmatch, names)):
        min_count = min(counts[name] for name in names) / 2
        min_counts = dict.fromkeys(_AMBIGUOUS_MARKERS, min_count)
        min_counts["none"] = min(min_count, _MIN_NONE_CLASS_FRACTION * counts.total())
        names += [key for key, threshold in min_counts.items() if counts[key] >= threshold]
    return sorted(names, key=lambda key: key.zfill(12) if key.isdecimal() else key)


def find_class_index(value: Any, classes: Sequence[str]) -> int | None:
    """The index of the class with this name, else with this number or abbreviation."""
    key, names = normalize_label(value), [normalize_label(name) for name in classes]
    if key in names:
        return names.index(key)
    if len(names) == 2 and key in _BOOLEANS:
        digits = [_BOOLEANS.get(name, name) for name in names]
        return digits.index(_BOOLEANS[key]) if _BOOLEANS[key] in digits else int(_BOOLEANS[key])
    # If the class names are numbers, another number is not an index.
    if key.isdecimal() and _NUMBER.fullmatch(key) and not all(map(_NUMBER.fullmatch, names)):
        return int(key) if int(key) < len(names) else None
    matches = [index for index, name in enumerate(names) if _is_abbreviation(key, name)]
    return matches[0] if len(matches) == 1 else None


def require_class_index(value: Any, classes: Sequence[str], flag: str) -> int:
    index = find_class_index(value, classes)
    if index is None:
        raise SynbaError(
            f"The model has no class '{format_value(value)}'. "
            f"Give {flag} one of: {format_values(classes)}."
        )
    return index


def parse_label_map(entries: Sequence[str]) -> dict[str, str]:
    pairs = [pair.rpartition("=") for entry in entries for pair in entry.split(",") if pair.strip()]
    if not all(label.strip() and name.strip() for label, _, name in pairs):
        raise SynbaError(
            "Write --label-map as data=model pairs, such as bad=NEGATIVE,good=POSITIVE."
        )
    return {label: name for label, _, name in pairs}


def match_labels(
    counts: Counter[str],
    classes: Sequence[str],
    label_map: Mapping[Any, Any],
    declared_names: Sequence[str] = (),
) -> dict[str, int]:
    """The class index of each label that has one. `declared_names` name the data's indices."""
    mapped = {
        normalize_label(label): require_class_index(name, classes, "--label-map")
        for label, name in label_map.items()
    }

    def match(keys: Sequence[str]) -> dict[str, int]:
        indices = {key: mapped.get(key, find_class_index(key, classes)) for key in keys}
        return {key: index for key, index in indices.items() if index is not None}

    declared_keys = [normalize_label(name) for name in declared_names]
    if (declared := match(declared_keys)).keys() == set(declared_keys):
        mapped = {str(index): declared[key] for index, key in enumerate(declared_keys)} | mapped
    matched = match(list(counts))
    unmatched = [key for key in counts if key not in matched and not is_unlabelled(key)]
    # One-based labels, or -1 and 1, would match in part and be silently wrong.
    is_one_based = str(len(classes)) in unmatched
    is_signed = "-1" in counts and "-1" not in matched and len(classes) == 2
    is_shifted = (
        not label_map and "0" not in counts and "1" in matched and (is_one_based or is_signed)
    )
    max_unmatched_count = max(1, _MAX_UNMATCHED_FRACTION * counts.total())
    if is_shifted or not matched or sum(counts[key] for key in unmatched) > max_unmatched_count:
        keys = sorted(key for key in counts if key)
        example = ",".join(
            f"{format_value(key)}={format_value(name)}"
            for key, name in zip(keys[:3], classes, strict=False)
        )
        raise SynbaError(
            f"The data's labels ({format_values(keys) or 'all empty'}) do not match the model's "
            f"({format_values(classes)}). Pair them, as in --label-map={example}, or ignore them "
            "with --label-column none."
            + " Or name the model's classes, in order, with --classes."
            * _has_default_names(classes)
        )
    return matched


def match_classes(
    classes: Sequence[str], other_classes: Sequence[str], label_map: Mapping[str, str]
) -> list[int]:
    """Each class's index in another model: by name, or by index if either has default names."""
    renamed = {normalize_label(label): name for label, name in label_map.items()}
    indices = [
        find_class_index(renamed.get(normalize_label(name), name), other_classes)
        for name in classes
    ]
    if None not in indices:
        return [index for index in indices if index is not None]
    label_map_reorders = any(
        normalize_label(name) in renamed and indices[index] not in (None, index)
        for index, name in enumerate(classes)
    )
    has_default_names = any(map(_has_default_names, (classes, other_classes)))
    if len(classes) == len(other_classes) and has_default_names and not label_map_reorders:
        return list(range(len(classes)))
    raise SynbaError(
        f"The run's classes ({format_values(classes)}) are not this model's "
        f"({format_values(other_classes)}). Pair them with --label-map."
    )


def _is_abbreviation(key: str, name: str) -> bool:
    """True for "pos" and "positive", in either order."""
    if min(len(key), len(name)) < _MIN_ABBREVIATION_LENGTH or not (key + name).isalpha():
        return False
    return name.startswith(key) or (len(name) == _MIN_ABBREVIATION_LENGTH and key.startswith(name))


def _has_default_names(classes: Sequence[str]) -> bool:
    return all(
        normalize_label(name).removeprefix("label_") == str(index)
        for index, name in enumerate(classes)
    )
