"""`synba harden`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from synba_index.cli import base, options

# In the order in which a method's name lists them.
_COMPONENTS = ("tie", "vanilla", "a2t", "consistency", "freelb")
_DEFAULT_METHOD = "consistency"
_NON_NEGATIVE = click.FloatRange(min=0)
# MiniLM collapsed at an ascent size of 0.3, and at 0.1 with findings: see docs/hardening.md.
_ASCENT_SIZE = 0.06
_ASCENT_SIZE_WITH_FINDINGS = 0.03
_MAX_ACCURACY_DROP = 0.05
# The input model may have memorized the rows of --data, which inflates its accuracy on them.
_MAX_ACCURACY_DROP_WITHOUT_EVAL_DATA = 0.1


def _parse_method(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value in (None, "clean"):
        return value
    names = str(value).split("+")
    ordered = [name for name in _COMPONENTS if name in names]
    if len(ordered) != len(names) or {"vanilla", "a2t"} <= set(names):
        raise click.BadParameter(
            f"{value!r} is not a method. Use clean, or join with + any of tie, vanilla or a2t, "
            "consistency and freelb."
        )
    return "+".join(ordered)


@click.command("harden", cls=base.Command)
@options.model_source(
    help="A Hugging Face or SetFit name or directory, a .joblib file, or file.py:name."
)
@options.data()
@options.label_map
@click.option(
    "--out",
    type=base.NEW_DIRECTORY,
    required=True,
    help="The directory for the new model and its report.",
)
@click.option(
    "--method",
    callback=_parse_method,
    metavar="NAME[+NAME...]",
    help=f"clean, or any of {', '.join(_COMPONENTS)}.  [default: {_DEFAULT_METHOD}]",
)
@options.training(epochs=3, learning_rate=5e-5)
@click.option(
    "--adversarial-share",
    type=_NON_NEGATIVE,
    default=0.2,
    help="Extra examples per epoch, as a fraction of the rows.",
)
@click.option(
    "--findings",
    type=base.EXISTING_DIRECTORY,
    help="For vanilla: the run directory to read findings from.",
)
@click.option("--ascent-steps", type=base.COUNT, default=3, help="FreeLB's K.")
@click.option(
    "--ascent-size",
    type=_NON_NEGATIVE,
    help="FreeLB's alpha, in word-embedding norms.  "
    f"[default: {_ASCENT_SIZE}; {_ASCENT_SIZE_WITH_FINDINGS} with findings]",
)
@click.option(
    "--ascent-bound",
    type=_NON_NEGATIVE,
    default=0.0,
    help="FreeLB's epsilon, likewise; 0 is FreeLB++.",
)
@click.option(
    "--tie-rounds",
    type=click.IntRange(min=0),
    default=2,
    help="For tie: more rounds add robustness, and lose more distinctions of meaning.",
)
@click.option(
    "--consistency-weight",
    type=_NON_NEGATIVE,
    default=3.0,
    help="For consistency: the weight of the divergence between a text and its variant.",
)
@click.option(
    "--eval-data", metavar="FILE", help="Held-out rows.  [default: up to a fifth of --data]"
)
@click.option(
    "--eval-limit",
    type=click.IntRange(min=0),
    default=200,
    help="The maximum held-out rows to attack; 0 for no report.",
)
@click.option("--check-recipe", metavar="NAME", help="The attack not trained on.  [default: a2t]")
@click.option("--suite", type=base.EXISTING_FILE, help="Also report how many of its cases pass.")
@click.option(
    "--max-accuracy-drop",
    type=click.FloatRange(0, 1),
    help="Fail if clean accuracy falls significantly, and by more than this.  "
    f"[default: {_MAX_ACCURACY_DROP_WITHOUT_EVAL_DATA}; {_MAX_ACCURACY_DROP} with --eval-data]",
)
@options.recipe
@options.weights
@options.searching
@options.editing
@options.auxiliary_models
def harden_command(model: str, data: str, out: Path, **values: Any) -> None:
    """Train a classifier to resist attacks. Repeat the command to resume."""
    from synba_index.cli.display import track_progress
    from synba_index.hardening.config import HardeningConfig
    from synba_index.hardening.directory import HardeningDirectory
    from synba_index.hardening.freelb import FreeLB
    from synba_index.hardening.harden import HardeningJob
    from synba_index.reporting.tables import render_tables

    if values["method"] is None:
        stored_settings = HardeningDirectory(out).read_started_record().settings
        values["method"] = stored_settings.get("method", _DEFAULT_METHOD)
    if values["ascent_size"] is None:
        has_findings = not {"vanilla", "a2t"}.isdisjoint(values["method"].split("+"))
        values["ascent_size"] = _ASCENT_SIZE_WITH_FINDINGS if has_findings else _ASCENT_SIZE
    if values["max_accuracy_drop"] is None:
        values["max_accuracy_drop"] = (
            _MAX_ACCURACY_DROP if values["eval_data"] else _MAX_ACCURACY_DROP_WITHOUT_EVAL_DATA
        )
    values["training"] = options.parse_training_config(values)
    values["freelb"] = FreeLB(*map(values.pop, ("ascent_steps", "ascent_size", "ascent_bound")))
    config = HardeningConfig(*(values.pop(field.name) for field in fields(HardeningConfig)))
    job = HardeningJob(model, data, out, options.parse_settings(values), config)
    with track_progress() as track:
        tables = job.run(track)
    if tables is None:
        return
    if tables:
        lines = render_tables(tables).splitlines()
        base.print_output(*lines, "", f"Report: {out / 'hardening.html'}")
    base.print_output(f"Model: {job.saved_path}")
    if config.uses_method("tie"):
        base.print_message("Note: tie added tokens. Deploy this tokenizer with the model.")
