"""Finding the text and label columns."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from synba_index.data.messages import format_value, format_values
from synba_index.errors import SynbaError

TEXT_NAMES = (
    "text", "sentence", "review", "review_text", "reviewtext", "review_body", "content", "comment",
    "comment_text", "tweet", "message", "body", "document", "utterance", "input", "question",
)  # fmt: skip
PAIR_NAMES = (
    ("premise", "hypothesis"), ("sentence1", "sentence2"), ("question1", "question2"),
    ("text1", "text2"), ("text_a", "text_b"), ("text", "text_pair"), ("question", "sentence"),
)  # fmt: skip
LABEL_NAMES = (
    "label", "labels", "gold_label", "sentiment", "class", "target", "polarity", "y", "intent",
    "topic", "category",
)  # fmt: skip
NO_COLUMN = "none"
_NO_HEADER_HINT = " If the first row is data, add --no-header and give column numbers."


class Columns(NamedTuple):
    texts: tuple[str, ...]
    label: str | None
    # For multi-label data with one column per label. `label` then lists them, with commas.
    indicators: tuple[str, ...] = ()


def normalize_name(name: Any) -> str:
    """Normalize the case and word separators of a column name."""
    return "_".join(str(name).casefold().replace("-", " ").split())


def get_known_names(requested_columns: Sequence[str]) -> set[str]:
    """The normalized names that identify a header."""
    return {*TEXT_NAMES, *LABEL_NAMES, *chain(*PAIR_NAMES), *map(normalize_name, requested_columns)}


def create_numbered_names(column_count: int) -> list[str]:
    return [str(number) for number in range(1, column_count + 1)]


def find_column(names: Sequence[str], requested_name: str, flag: str) -> str:
    matches = [name for name in names if name == str(requested_name)] or [
        name for name in names if normalize_name(name) == normalize_name(requested_name)
    ]
    quoted = f"'{format_value(requested_name)}'"
    if not matches:
        raise SynbaError(f"There is no column {quoted}. {_format_choices(names, flag)}")
    if len(matches) > 1:
        raise SynbaError(f"Several columns are called {quoted}. Rename all but one.")
    return matches[0]


def find_columns(
    names: Sequence[str], texts: Sequence[str] = (), label: str | None = None
) -> Columns:
    present = set(map(normalize_name, names))
    if len(texts) > 2:
        raise SynbaError("Give --text-column once, or twice for a pair.")
    if not texts:
        defaults = [*PAIR_NAMES, *((name,) for name in TEXT_NAMES)]
        texts = next((group for group in defaults if present.issuperset(group)), ())
    if not texts and list(names) != create_numbered_names(1):
        raise SynbaError(f"Which column holds the text? {_format_choices(names, '--text-column')}")
    found = tuple(find_column(names, name, "--text-column") for name in texts or names)
    if label is None:
        label = next((name for name in LABEL_NAMES if name in present), None)
    elif label == NO_COLUMN:
        label = None
    elif "," in str(label) and normalize_name(label) not in present:
        requested = (name.strip() for name in label.split(",") if name.strip())
        indicators = tuple(find_column(names, name, "--label-column") for name in requested)
        return Columns(found, ",".join(indicators), indicators)
    return Columns(found, None if label is None else find_column(names, label, "--label-column"))


def _format_choices(names: Sequence[str], flag: str) -> str:
    choices = format_values([name for name in names if name], quote="'")
    is_numbered = list(names) == create_numbered_names(len(names))
    has_known_name = not get_known_names(()).isdisjoint(map(normalize_name, names))
    return f"Give {flag} one of: {choices}." + _NO_HEADER_HINT * (
        not is_numbered and not has_known_name
    )
