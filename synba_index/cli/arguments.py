"""A run's flags as arguments of the commands that follow it, which its report suggests."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from synba_index.cli import options
from synba_index.cli.augment import augment_command
from synba_index.cli.harden import harden_command

if TYPE_CHECKING:
    from synba_index.runs.job import Job

_RUN_ONLY = {"demo", "out", "baseline", "fail_under"}
# In the training commands, --batch-size has another meaning, and all rows are used.
_NOT_FOR_TRAINING = {"batch_size", "limit", "sample", "search", "query_budget", "target"}


def collect_arguments(context: click.Context, job: Job, data: str) -> dict[str, list[str]]:
    """The value of `RunMetadata.arguments`. `context` is that of `synba run`."""
    from synba_index.reporting.next_steps import SECRET_VARIABLES
    from synba_index.victims.http.credentials import API_KEY_VARIABLE
    from synba_index.victims.labels import remove_no_label
    from synba_index.victims.loading import is_checkpoint_name
    from synba_index.victims.options import get_model_name
    from synba_index.victims.scikit_learn import ScikitLearnVictim

    values = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    } | {"model": job.model, "data": data}
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    for name, variable in SECRET_VARIABLES.items():
        value = values.get(name, "")
        if (api_key and api_key in value) or (name == "model" and get_model_name(value) != value):
            values[name] = variable
    victim, model_values = job.engine.victim, values
    is_checkpoint = is_checkpoint_name(job.model)
    has_data_classes = job.settings.api == "openai" or (victim.is_multi_label and not is_checkpoint)
    if has_data_classes and not victim.has_open_classes:
        # These models may take their classes from the data, of which a suite has only some.
        classes = ",".join(remove_no_label(victim.labels))
        model_values = {"classes": classes} | values
    model_command = options.model()(click.Command("model"))
    arguments = {
        "run": _format_arguments(context.command, values, _RUN_ONLY),
        "evaluate": _format_arguments(model_command, model_values, {"max_total_queries"}),
    }
    if job.dataset.columns.label:
        is_adapted = victim.is_multi_label or job.settings.classes or job.settings.threshold
        is_trainable = isinstance(victim, ScikitLearnVictim) or (
            is_checkpoint and victim.supports_gradients
        )
        can_harden = is_trainable and not is_adapted
        command = harden_command if can_harden else augment_command
        excluded_names = _RUN_ONLY | _NOT_FOR_TRAINING
        if not can_harden:  # Its queries may cost money, and `augment` works without them.
            excluded_names |= {"label_map", *(str(option.name) for option in model_command.params)}
        arguments[str(command.name)] = _format_arguments(command, values, excluded_names)
    return arguments


def _format_arguments(
    command: click.Command, values: Mapping[str, Any], excluded_names: set[str]
) -> list[str]:
    arguments = []
    for option in command.params:
        if option.name not in values or option.name in excluded_names:
            continue
        for value in values[option.name] if option.multiple else [values[option.name]]:
            arguments += [option.opts[0]] if value is True else [option.opts[0], str(value)]
    return arguments
