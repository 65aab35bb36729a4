"""`synba run`."""

import gc
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import click

from synba_index import defaults
from synba_index.cli import base, display, options
from synba_index.cli.arguments import collect_arguments
from synba_index.errors import SynbaError


@click.command("run", cls=base.Command)
@click.option("--demo", is_flag=True, help="Attack a small sentiment model on sample reviews.")
@options.model(required=False)
@options.data(required=False)
@options.label_map
@click.option(
    "--out", type=base.NEW_DIRECTORY, help="The run's directory.  [default: under synba-runs/]"
)
@options.recipe
@options.weights
@options.searching
@options.editing
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 1),
    help="Exit with 1 if accuracy under attack is below this fraction, or the run is inconclusive.",
)
@click.option(
    "--baseline",
    type=base.EXISTING_DIRECTORY,
    metavar="RUN",
    help="An earlier run on the same rows. Exit with 1 if the model is significantly more fragile "
    "or less accurate, or the run is inconclusive.",
)
@options.auxiliary_models
@options.cluster
def run_command(
    demo: bool,
    model: str | None,
    data: str | None,
    out: Path | None,
    fail_under: float | None,
    baseline: Path | None,
    **values: Any,
) -> None:
    """Find the wording that fools a text classifier. Repeat the command to resume a run."""
    if demo:
        model = model or defaults.DEMO_MODEL
        data = data or str(resources.files("synba_index") / "demo" / "reviews.jsonl")
    if not model or not data:
        raise click.UsageError("Give --model and --data, or try --demo.")

    settings = options.parse_settings(values)
    dataset = settings.open_dataset(data)
    texts = " and ".join(map(repr, dataset.columns.texts))
    labels = f"labels in {dataset.columns.label!r}" if dataset.columns.label else "no labels"
    base.print_message(f"{dataset.row_count:,} rows: text in {texts}, {labels}.")

    from synba_index.reporting.formatting import format_comparison_headline
    from synba_index.runs.execution import store_job
    from synba_index.runs.job import Job
    from synba_index.runs.run_directory import RunDirectory

    job = Job(model, dataset, settings)
    # Freezing keeps the collector from scanning torch's modules in every pass. Objects that are
    # still frozen at exit are never freed, which nanobind reports as leaks.
    gc.freeze()
    context = click.get_current_context()
    context.call_on_close(gc.unfreeze)
    directory = RunDirectory(out or job.find_default_directory())
    get_arguments = partial(collect_arguments, context, job, data)
    with display.track_progress() as track:
        on_progress = track("Attacking", dataset.row_count)
        summary = store_job(job, directory, baseline, on_progress, get_arguments)
    display.show_run(directory, summary)
    accuracy = summary["accuracy_under_attack"]
    if summary["errors"] == dataset.row_count:
        raise SynbaError("No row could be attacked. The notes above say why.")
    if (comparison := summary.get("baseline")) and not comparison["passed"]:
        base.print_message(f"--baseline failed. {format_comparison_headline(comparison)}")
        context.exit(base.EXIT_GATE_FAILED)
    base.check_gate("Accuracy under attack", accuracy, fail_under, summary["problems"])
