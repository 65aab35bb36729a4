"""The name of the empty set of labels. Importing this does not import torch."""

from collections.abc import Iterable, Sequence

# A multi-label victim has this extra class, which stands for the empty set.
NO_LABEL = "(no label)"


def remove_no_label(classes: Iterable[str]) -> list[str]:
    return [name for name in classes if name != NO_LABEL]


def join_class_names(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else " + ".join(names) or NO_LABEL
