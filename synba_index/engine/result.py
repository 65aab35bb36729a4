"""The engine's input rows and output records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, NamedTuple

from synba_index.defaults import MAX_TEXT_LENGTH
from synba_index.text.diff import render_diff_html
from synba_index.text.document import Fields
from synba_index.text.variant import Edit
from synba_index.victims.labels import join_class_names

type Status = Literal["succeeded", "failed", "skipped", "error"]
type Text = str | list[str]


class Row(NamedTuple):
    id: int
    fields: Fields
    # None: attack the victim's own prediction.
    label: int | None = None
    # Why the row cannot be attacked, if reading it went wrong.
    problem: str | None = None
    # For a multi-label victim: the sorted indices of the row's labels.
    label_set: tuple[int, ...] | None = None


def to_text(fields: Fields) -> Text:
    return fields[0] if len(fields) == 1 else list(fields)


def to_fields(text: Text) -> Fields:
    return (text,) if isinstance(text, str) else tuple(text)


def validate_text(fields: Fields) -> str | None:
    """The reason that the text cannot be attacked, or None."""
    if (length := sum(map(len, fields))) > MAX_TEXT_LENGTH:
        return f"the text has {length:,} characters; the limit is {MAX_TEXT_LENGTH:,}"
    return None if all(text.strip() for text in fields) else "the text is empty"


@dataclass
class Result:
    """One line of `results.jsonl`.

    If the victim returns labels only, the confidences are None and `label_probabilities` is empty.

    For a multi-label victim, the three label sets hold the decisions, and there is no confidence.
    `label` is then the first of `label_set`. A prediction equals `label` exactly if its set equals
    `label_set`; otherwise it is a gained label, or else a remaining one. The class `NO_LABEL`
    stands in where there is none.
    """

    id: int
    status: Status
    original: Text
    adversarial: Text | None = None
    label: int | None = None
    original_prediction: int | None = None
    original_confidence: float | None = None
    adversarial_prediction: int | None = None
    adversarial_confidence: float | None = None
    # The victim's probability of the label: on the original, then on the finding if there is one.
    label_probabilities: list[float] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    # Each swapped word's rank among its position's candidates, from 1.
    ranks: list[int] = field(default_factory=list)
    words: int = 0
    queries: int = 0
    gradients: int = 0
    truncated: bool = False
    reason: str | None = None
    # For an error: a model or the search raised, so that a resumed run attacks the row again.
    retryable: bool = False
    # Whether the victim gave any variant other scores than the original.
    output_varied: bool = False
    # The number of flips that the victim's own interface did not repeat.
    unconfirmed: int = 0
    # The probability that a reader accepts the finding, if the recipe estimates it.
    trust: float | None = None
    # The number of texts whose answer named no class. None of them is a flip. If the original is
    # one, the row is an error.
    unmapped: int = 0
    # Multi-label only: sorted class indices.
    label_set: list[int] | None = None
    original_label_set: list[int] | None = None
    adversarial_label_set: list[int] | None = None

    def format_label(self, classes: Sequence[str]) -> str:
        """The name of the row's class, or the names of its labels."""
        return _format_decision(self.label, self.label_set, classes)

    def format_adversarial_prediction(self, classes: Sequence[str]) -> str:
        return _format_decision(self.adversarial_prediction, self.adversarial_label_set, classes)

    def renumber_classes(self, indices: Sequence[int]) -> None:
        """Replace each class index `i` with `indices[i]`."""
        for name in ("label", "original_prediction", "adversarial_prediction"):
            if (index := getattr(self, name)) is not None:
                setattr(self, name, indices[index])
        for name in ("label_set", "original_label_set", "adversarial_label_set"):
            if (label_set := getattr(self, name)) is not None:
                setattr(self, name, sorted(indices[index] for index in label_set))

    def get_sort_key(self) -> tuple[float, int, int]:
        """Puts the best findings first: the most trusted, then those with the fewest swaps."""
        return -(self.trust or 1.0), len(self.ranks), self.id

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"edits": [edit._asdict() for edit in self.edits]}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Result:
        result = cls(**record)
        result.edits = [Edit(**edit) for edit in record["edits"]]
        return result

    def diff_html(self) -> str:
        return render_diff_html(to_fields(self.original), self.edits)

    def _repr_html_(self) -> str:
        return f"<b>{escape(self.status)}</b> {self.diff_html()}"


def _format_decision(index: int | None, label_set: list[int] | None, classes: Sequence[str]) -> str:
    if label_set is not None:
        return join_class_names([classes[index] for index in label_set])
    return "" if index is None else classes[index]
