"""The quality metrics of findings (Murro 2022, sections 3.4.2 and 3.5.2)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import batched, chain
from statistics import fmean, pstdev

from synba_index.constraints.sentences import get_edited_sentences
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.resources import Resources
from synba_index.engine.result import Result, Text, to_fields
from synba_index.engine.scheduler import Step, run_all
from synba_index.recipes.registry import choose_recipe
from synba_index.reporting.metrics import compute_ratio
from synba_index.reporting.records import Quality
from synba_index.text.document import Document
from synba_index.text.morphology import find_article
from synba_index.text.variant import Candidate, Variant
from synba_index.utils.progress import ProgressCallback

_BATCH_SIZE = 128
_METRIC_NAMES = (
    "sentence_similarity", "original_perplexity", "adversarial_perplexity", "contradiction_rate",
    "sentence_contradiction_rate", "bleu", "min_rank", "mean_rank", "max_rank", "std_rank",
    "reciprocal_rank", "passes_default_checks",
)  # fmt: skip

# By metric name, the values of a batch of findings.
type Measurements = dict[str, Sequence[float]]
type Measure = Callable[[Sequence[Result], Resources], Measurements]


def to_variant(finding: Result) -> Variant:
    document = Document(finding.original)
    starts = {(word.field, word.start): index for index, word in enumerate(document.words)}
    stops = {(word.field, word.end): index + 1 for index, word in enumerate(document.words)}
    swaps = []
    for edit in finding.edits:
        start = starts[edit.field, edit.start]
        swaps.append(Candidate(start, edit.new, length=stops[edit.field, edit.end] - start))
    return Variant(document, tuple(swaps))


def _get_edited_texts(findings: Sequence[Result]) -> tuple[list[str], list[str]]:
    """Originals and findings. Unedited fields are omitted, since they would inflate similarity."""

    def join_fields(finding: Result, text: Text) -> str:
        edited_fields = sorted({edit.field for edit in finding.edits})
        return " ".join(to_fields(text)[field] for field in edited_fields)

    return (
        [join_fields(finding, finding.original) for finding in findings],
        [join_fields(finding, finding.adversarial or "") for finding in findings],
    )


def measure_similarity(findings: Sequence[Result], resources: Resources) -> Measurements:
    old, new = map(resources.encoder.embed, _get_edited_texts(findings))
    return {"sentence_similarity": [float(a @ b) for a, b in zip(old, new, strict=True)]}


def measure_perplexity(findings: Sequence[Result], resources: Resources) -> Measurements:
    old, new = map(resources.language_model.perplexity, _get_edited_texts(findings))
    return {"original_perplexity": old, "adversarial_perplexity": new}


def measure_contradiction(
    findings: Sequence[Result], resources: Resources, include_whole_text: bool = True
) -> Measurements:
    sentence_pairs = [
        [
            (sentence.original, sentence.edited)
            for sentence in get_edited_sentences(to_variant(finding))
        ]
        for finding in findings
    ]
    text_pairs = list(zip(*_get_edited_texts(findings), strict=True)) if include_whole_text else []
    unique_pairs = list(dict.fromkeys(chain(text_pairs, *sentence_pairs)))
    contradicts = {
        pair: prediction.contradicts
        for pair, prediction in zip(unique_pairs, resources.nli.infer(unique_pairs), strict=True)
    }
    return {
        "contradiction_rate": [contradicts[pair] for pair in text_pairs],
        "sentence_contradiction_rate": [
            any(map(contradicts.get, pairs)) for pairs in sentence_pairs
        ],
    }


def measure_bleu(findings: Sequence[Result], _: Resources) -> Measurements:
    from sacrebleu.metrics.bleu import BLEU

    scorer = BLEU(effective_order=True, force=True)
    pairs = zip(*_get_edited_texts(findings), strict=True)
    return {"bleu": [scorer.sentence_score(new, [old]).score for old, new in pairs]}


def measure_ranks(findings: Sequence[Result], _: Resources) -> Measurements:
    rank_lists = [finding.ranks for finding in findings if all(finding.ranks)]
    statistics: dict[str, Callable[[list[int]], float]] = {
        "min": min, "mean": fmean, "max": max, "std": pstdev,
        "reciprocal": lambda ranks: fmean(1 / rank for rank in ranks),
    }  # fmt: skip
    return {f"{name}_rank": list(map(compute, rank_lists)) for name, compute in statistics.items()}


def measure_default_checks(findings: Sequence[Result], resources: Resources) -> Measurements:
    """Whether the default recipe would have allowed each finding."""
    recipe = choose_recipe("synba")

    def check_finding(finding: Result) -> Step[bool]:
        stored = to_variant(finding)
        context = RecipeContext(stored.document, recipe, resources, frozen_fields=())
        articles = {find_article(stored.document, position) for position in stored.positions}
        swaps = [swap for swap in stored.swaps if swap.position not in articles or swap.length > 1]
        variant = context.original.with_swaps(*swaps)
        if variant.fields != stored.fields or not all(map(context.allows, swaps)):
            return False
        return bool((yield from context.passing([variant])))

    return {"passes_default_checks": run_all(map(check_finding, findings))}


ALL_MEASURES: tuple[Measure, ...] = (
    measure_similarity, measure_perplexity, measure_contradiction, measure_bleu, measure_ranks,
    measure_default_checks,
)  # fmt: skip
CALIBRATION_MEASURES: tuple[Measure, ...] = (
    measure_similarity,
    partial(measure_contradiction, include_whole_text=False),
)


def measure_quality(
    results: Iterable[Result],
    resources: Resources,
    measures: Sequence[Measure] = ALL_MEASURES,
    on_progress: ProgressCallback = lambda _: None,
) -> Quality:
    """Each metric's mean over the findings among `results`."""
    sums: dict[str, float] = defaultdict(float)
    counts: Counter[str] = Counter()
    finding_count = 0
    for batch in batched((r for r in results if r.status == "succeeded"), _BATCH_SIZE):
        for measure in measures:
            for name, values in measure(batch, resources).items():
                sums[name] += sum(values)
                counts[name] += len(values)
        on_progress(finding_count := finding_count + len(batch))
    return {name: compute_ratio(sums[name], counts[name]) for name in _METRIC_NAMES}
