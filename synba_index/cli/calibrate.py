"""`synba calibrate`."""

from pathlib import Path
from typing import Any

import click

from synba_index.cli import base, display, options

_SHOWN_TRIAL_COUNT = 10
_HEADER = ("masked LM", "thesaurus", "embedding", "success", "similarity", "contradictions", "loss")


@click.command("calibrate", cls=base.Command)
@options.model()
@options.data()
@options.label_map
@click.option(
    "--out",
    type=base.NEW_DIRECTORY,
    required=True,
    help="The directory for the trials and weights.json.",
)
@click.option("--trials", type=base.COUNT, default=50, help="The total, earlier ones included.")
@options.recipe
@options.searching
@options.editing
@options.auxiliary_models
def calibrate_command(model: str, data: str, out: Path, trials: int, **values: Any) -> None:
    """Search for the score's three weights. Repeat the command to resume."""
    from synba_index.experiments.calibrate import calibrate_weights
    from synba_index.reporting.tables import TextTable, render_tables

    settings = options.parse_settings(values)
    with display.track_progress() as track:
        ranked = calibrate_weights(model, data, settings, out, trials, track("Trials", trials))
    rows = []
    for trial in ranked[:_SHOWN_TRIAL_COUNT]:
        metrics = (trial.success_rate, trial.similarity, trial.contradiction_rate, trial.loss)
        rows.append([f"{value:.3f}" for value in (*trial.weights, *metrics)])
    click.echo(render_tables([TextTable("Best trials", _HEADER, rows)]))
    base.print_output(
        "", f"Use the best with: synba-run --recipe {settings.recipe} --weights {out}"
    )
