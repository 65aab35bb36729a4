"""The typed content of `run.json` and `summary.json`."""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from synba_index.text.variant import Edit
from synba_index.utils.output_directory import DirectoryRecord

type Interval = tuple[float, float]
# The mean of each quality metric, or None where no finding has a value.
type Quality = dict[str, float | None]


class Replay(TypedDict):
    """A run's findings, scored by another model."""

    findings: int
    accuracy_on_originals: float | None
    accuracy_on_findings: float | None
    transfer_rate: float | None
    transfer_interval: Interval | None
    # As in `Summary`; absent in format 1.
    problems: NotRequired[list[str]]


class Review(TypedDict):
    consistent: int
    inconsistent: int
    unclear: int
    reviewers: list[str]
    findings: int
    findings_marked_by_several: int
    agreement: float | None
    kappa: float | None


class PairedTest(TypedDict):
    """McNemar's exact test of one outcome, on the rows that have it in both runs."""

    rows: int
    # The number of rows with the good outcome.
    before: int
    after: int
    # The number of rows that lost it, and that gained it.
    worse: int
    better: int
    # One-sided: the probability of at least `worse` losses if both models were equally good.
    p_value: float
    significant: bool


class ChangedRow(TypedDict):
    """How a row fails, in the run in which it does."""

    id: int
    label: str
    prediction: str
    original: str | list[str]
    edits: list[Edit]


type ChangeKind = Literal["newly_broken", "newly_fixed", "newly_wrong", "newly_correct"]


class Changes(TypedDict):
    ids: list[int]
    # The first few by `Result.get_sort_key`.
    examples: list[ChangedRow]


class Comparison(TypedDict):
    """A run against its baseline."""

    baseline: str
    # By outcome: "robustness" and, for labelled data, "accuracy" and "accuracy_under_attack".
    tests: dict[str, PairedTest]
    changes: dict[ChangeKind, Changes]
    # As in `Summary`, whose problems it includes.
    problems: list[str]
    passed: bool


class RunMetadata(DirectoryRecord, kw_only=True):
    model: str
    data: str
    rows: int
    classes: list[str]
    labelled: bool
    device: str
    versions: dict[str, str]
    # Attack time by stage.
    seconds: dict[str, float] = msgspec.field(default_factory=dict)
    # The model's log-probabilities on the probe texts, flattened; empty if it raised on them.
    behaviour: list[float] = msgspec.field(default_factory=list)
    # Whether the probe texts and the data's first texts got different scores.
    probes_varied: bool = False
    # False while the run holds rows of format 1, which did not verify findings.
    verified: bool = True
    # The classes that occur in the data but not in the selected rows.
    missing_classes: list[str] = msgspec.field(default_factory=list)
    quality: Quality | None = None
    # By the name of the other model.
    transfer: dict[str, Replay] = msgspec.field(default_factory=dict)
    # `Victim.get_usage`, summed over resumes; empty for a model that is not metered.
    usage: dict[str, int] = msgspec.field(default_factory=dict)
    baseline: Comparison | None = None
    # By the name of each command that applies to the run's model, the run's flags that it takes.
    arguments: dict[str, list[str]] = msgspec.field(default_factory=dict)


class Metrics(TypedDict):
    rows: int
    succeeded: int
    failed: int
    skipped: int
    errors: int
    error_reasons: dict[str, int]
    # Why the search ended, for the failed rows that have a reason.
    failure_reasons: dict[str, int]
    retryable: int
    unconfirmed: int
    unmapped: int
    truncated: int
    original_accuracy: float | None
    accuracy_under_attack: float | None
    attack_success_rate: float | None
    attack_success_interval: Interval | None
    avg_words_changed: float | None
    avg_queries: float | None
    avg_gradients: float | None


class Summary(Metrics):
    format_version: NotRequired[int]
    model: str
    data: str
    classes: list[str]
    missing_classes: list[str]
    labelled: bool
    device: str
    settings: dict[str, Any]
    versions: dict[str, str]
    attack_seconds: float
    seconds_by_stage: dict[str, float]
    usage: dict[str, int]
    complete: bool
    # Why the metrics do not measure the model's robustness. No gate passes unless it is empty.
    problems: list[str]
    quality: NotRequired[Quality]
    transfer: NotRequired[dict[str, Replay]]
    review: NotRequired[Review]
    baseline: NotRequired[Comparison]
