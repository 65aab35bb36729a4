"""Attacks the input model, the control and the hardened model, and writes the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from synba_index.candidates.contextual import OfflineParaphrases
from synba_index.data.dataset import Dataset
from synba_index.engine.interfaces import Recipe
from synba_index.engine.result import Row
from synba_index.errors import SynbaError
from synba_index.experiments.replay import get_class_names, match_suite_classes
from synba_index.hardening.config import HardeningConfig
from synba_index.hardening.directory import AttackMetrics, HardeningDirectory
from synba_index.hardening.examples import Example
from synba_index.hardening.held_out_swaps import OnlyHeldOutSwaps, get_swap_id
from synba_index.reporting.formatting import format_interval, format_proportion
from synba_index.reporting.records import Summary
from synba_index.reporting.tables import TextTable, write_tables
from synba_index.runs.engine_factory import (
    find_frozen_fields,
    learn_domain,
    open_victim,
    resolve_recipe,
)
from synba_index.runs.job import Job
from synba_index.runs.outputs import write_run_outputs
from synba_index.runs.results import Results
from synba_index.runs.run_directory import RunDirectory
from synba_index.runs.settings import Settings
from synba_index.runs.suite import read_suite
from synba_index.utils.progress import ProgressCallback, ProgressTracker
from synba_index.victims.loading import is_checkpoint_name

_TEXT_COLUMNS = ("text", "text_pair")
# For a run directory whose usual name is taken by an incomplete run of release 0.1.0.
_RERUN_SUFFIX = "-2"
_UNSEEN_SUFFIX = "-unseen"


def to_records(rows: Sequence[Row], classes: Sequence[str]) -> list[dict[str, str]]:
    return [
        dict(zip(_TEXT_COLUMNS, row.fields, strict=False), label=classes[row.label or 0])
        for row in rows
    ]


class Evaluation:
    """The constructor validates the report's options, so that an error precedes the training."""

    def __init__(
        self,
        settings: Settings,
        config: HardeningConfig,
        dataset: Dataset,
        classes: Sequence[str],
        rows: Sequence[Row],
        has_unseen_swaps: bool,
        seen_edits: Iterable[tuple[str, str]],
    ) -> None:
        """`seen_edits` are (old, new) pairs that training saw, even if they are held out."""
        self._classes, self._records = classes, to_records(rows, classes)
        self._settings = settings = _select_attack_settings(settings, dataset)
        self._sample_texts = dataset.sample_texts
        recipe = resolve_recipe(settings)
        # --search and --weights apply to --recipe only.
        check_recipe = config.check_recipe or ("synba" if recipe.name == "a2t" else "a2t")
        check = replace(settings, recipe=check_recipe, search=None, weights=None)
        attacks = {recipe.name: settings}
        if has_unseen_swaps:
            attacks[recipe.name + _UNSEEN_SUFFIX] = _restrict_to_unseen(
                settings, recipe, seen_edits
            )
        attacks.setdefault(resolve_recipe(check).name, check)
        self._attacks = {name: learn_domain(attack, dataset) for name, attack in attacks.items()}
        self._suite = _read_suite(config.suite, dataset, classes, settings) if config.suite else []

    def run(
        self, models: Mapping[str, str], directory: HardeningDirectory, track: ProgressTracker
    ) -> list[TextTable]:
        """`models` maps each stage to a model. Each attack gets its own run directory."""
        results: dict[str, dict[str, AttackMetrics]] = {stage: {} for stage in models}
        columns: dict[str, dict[str, str]] = {stage: {} for stage in models}
        for name in self._attacks:
            title, summaries = self._attack_models(name, models, directory, track)
            for stage, summary in summaries.items():
                results[stage][name] = msgspec.convert(summary, AttackMetrics)
                columns[stage] |= _format_cells(title, summary)
        suite_accuracy = {}
        for stage, model in models.items() if self._suite else ():
            passed_count = self._count_passed_cases(model)
            suite_accuracy[stage] = passed_count / len(self._suite)
            columns[stage]["Suite cases passed"] = format_proportion(passed_count, len(self._suite))
        table = TextTable(
            f"Fresh attacks on {len(self._records):,} held-out rows, with 95% intervals",
            ["", *models],
            [[title, *(columns[stage][title] for stage in models)] for title in columns["after"]],
        )
        subtitle = " → ".join(model for stage, model in models.items() if stage != "control")
        write_tables(directory, "hardening", "Before and after hardening", subtitle, [table])
        directory.update_record(results=results, suite_accuracy=suite_accuracy or None)
        return [table]

    def _attack_models(
        self,
        name: str,
        models: Mapping[str, str],
        directory: HardeningDirectory,
        track: ProgressTracker,
    ) -> tuple[str, dict[str, Summary]]:
        """The attack's title, and its summary by stage."""
        settings = replace(self._attacks[name], label_map={c: c for c in self._classes})
        paths = {stage: directory.claim("attacks") / f"{stage}-{name}" for stage in models}
        summaries = _read_outdated_summaries(paths, settings)
        # All stages must use the same version of the recipe.
        if sum(summary["complete"] for summary in summaries.values()) == len(models):
            return f"{name} (0.1.0)", summaries
        suffix = _RERUN_SUFFIX if summaries else ""
        for stage, model in models.items():
            job = Job(model, self._records, trust_own_pickle(settings, model))
            on_progress = track(f"{name}, {stage}", len(self._records))
            summaries[stage] = _run_attack(job, f"{paths[stage]}{suffix}", on_progress)
        return name.replace(_UNSEEN_SUFFIX, ", unseen swaps only"), {
            s: summaries[s] for s in models
        }

    def _count_passed_cases(self, model: str) -> int:
        settings = trust_own_pickle(self._settings, model)
        victim = open_victim(model, settings, self._sample_texts, self._classes)
        predictions = victim.predict([case.fields for case in self._suite])
        return sum(
            p.class_index == case.label for p, case in zip(predictions, self._suite, strict=True)
        )


def trust_own_pickle(settings: Settings, model: str) -> Settings:
    """The input model passed the user's own setting when it was loaded for training."""
    return settings if is_checkpoint_name(model) else replace(settings, trust_remote_code=True)


def _select_attack_settings(settings: Settings, dataset: Dataset) -> Settings:
    """For the records of `to_records`."""
    frozen_fields = find_frozen_fields(settings, dataset.columns.texts)
    frozen = [_TEXT_COLUMNS[index] for index in frozen_fields or ()]
    return replace(
        settings, text_columns=(), label_column=None, limit=None, sample=None, split=None,
        no_header=False, frozen_columns=frozen or settings.frozen_columns,
    )  # fmt: skip


def _restrict_to_unseen(
    settings: Settings, recipe: Recipe, seen_edits: Iterable[tuple[str, str]]
) -> Settings:
    lexicon = settings.load_resources().index.lexicon
    seen_ids = {get_swap_id(old, new, lexicon) for old, new in (*settings.synonyms, *seen_edits)}
    constraints = (*recipe.constraints, OnlyHeldOutSwaps(frozenset(seen_ids)))
    recipe = recipe.replace(name=recipe.name + _UNSEEN_SUFFIX, constraints=constraints)
    return replace(settings, recipe=recipe, search=None, weights=None, synonyms=())


def _read_suite(
    path: Path, dataset: Dataset, classes: Sequence[str], settings: Settings
) -> list[Example]:
    cases = read_suite(path)
    if not cases or any(
        len(case.text) != len(dataset.columns.texts) or len(case.get_class_names()) != 1
        for case in cases
    ):
        raise SynbaError(
            f"{path} must have cases with one label each, and as many texts as a row of --data."
        )
    indices = match_suite_classes(get_class_names(cases), classes, settings.label_map)
    return [Example(case.text, indices[case.get_class_names()[0]]) for case in cases]


def _read_outdated_summaries(paths: Mapping[str, Path], settings: Settings) -> dict[str, Summary]:
    """By stage, the runs that release 0.1.0 made with an earlier design of the recipe."""
    if not isinstance(resolve_recipe(settings).candidates, OfflineParaphrases):
        return {}
    return {
        stage: Results.load(path).summary
        for stage, path in paths.items()
        if (directory := RunDirectory(path)).record_path.exists()
        and "recipe_config_digest" not in directory.read_record().settings
    }


def _run_attack(job: Job, path: str, on_progress: ProgressCallback) -> Summary:
    job.run(directory := RunDirectory(path), on_progress)
    summary = write_run_outputs(directory)
    if not summary["complete"]:
        raise SynbaError(
            f"The model is saved, but the attack in {path} failed on some rows. Fix the error "
            "that its report names, and rerun the command."
        )
    return summary


def _format_cells(recipe_name: str, summary: Summary) -> dict[str, str]:
    row_count = summary["succeeded"] + summary["failed"] + summary["skipped"]

    def format_accuracy(accuracy: float | None) -> str:
        return format_proportion(round((accuracy or 0) * row_count), row_count)

    return {
        "Clean accuracy": format_accuracy(summary["original_accuracy"]),
        f"Accuracy under {recipe_name}": format_accuracy(summary["accuracy_under_attack"]),
        f"Success rate of {recipe_name}": format_interval(
            summary["attack_success_rate"], summary["attack_success_interval"]
        ),
    }
