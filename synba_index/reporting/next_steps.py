"""The commands to run after an attack, built from the run's own flags."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from synba_index.reporting.records import Summary

_SUITE_FILE = "regressions.jsonl"
# By option: the shell variable that is stored in place of a value that may hold credentials.
SECRET_VARIABLES = {"model": "$MODEL_URL", "request_template": "$REQUEST_TEMPLATE"}


class NextStep(NamedTuple):
    title: str
    explanation: str
    command: str


def quote_path(path: Path) -> str:
    """As one shell argument that is not read as a flag."""
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def _quote_argument(argument: str) -> str:
    return f'"{argument}"' if argument in SECRET_VARIABLES.values() else shlex.quote(argument)


def plan_next_steps(
    summary: Summary, run_path: Path | None, arguments: Mapping[str, list[str]]
) -> list[NextStep]:
    """`arguments` is as in `RunMetadata`; a run made from Python has none."""
    if run_path is None:
        explanation = "Suites, marks and baselines need a run directory. Pass out= to attack()."
        return [NextStep("Store the run", explanation, "")]
    steps = _plan_commands(summary, run_path, arguments)
    if names := [
        name[1:] for name in SECRET_VARIABLES.values() if name in arguments.get("run", ())
    ]:
        explanation = "The value that you gave may hold credentials, so it was not stored."
        steps.insert(0, NextStep(f"Set the shell variable {' and '.join(names)}", explanation, ""))
    return steps


def _plan_commands(
    summary: Summary, run_path: Path, arguments: Mapping[str, list[str]]
) -> list[NextStep]:
    run = quote_path(run_path)

    def format_command(name: str, suffix: str, prefix: str = "") -> str:
        if name not in arguments:
            return ""
        return " ".join(
            filter(None, ["synba", name, prefix, *map(_quote_argument, arguments[name]), suffix])
        )

    def get_sibling_path(suffix: str) -> str:
        named_path = run_path.resolve() if run_path.name in ("", "..") else run_path
        return quote_path(Path(f"{named_path}-{suffix}"))

    if not summary["complete"]:
        explanation = (
            "First fix any error that the notes name. Finished rows are not attacked again."
        )
        return [NextStep("Resume the run", explanation, format_command("run", f"--out {run}"))]
    if summary["problems"]:
        explanation = "The run does not measure the model. Fix the problem that the notes name."
        command = format_command("run", f"--out {get_sibling_path('retry')}")
        return [NextStep("Attack again", explanation, command)]

    steps = []
    if summary["succeeded"]:
        steps.append(
            NextStep(
                "Keep the findings as regression cases",
                "This omits findings that you rejected, and those that the suite already has.",
                f"synba export {run} --suite {_SUITE_FILE}",
            )
        )
        if "evaluate" in arguments:
            steps.append(
                NextStep(
                    "Replay them in CI",
                    "This exits with 1 while the model fails a case, as it does now.",
                    format_command("evaluate", "--junit junit.xml", prefix=_SUITE_FILE),
                )
            )
        if "harden" in arguments:
            steps.append(
                NextStep(
                    "Train the model to resist such swaps",
                    "If this is your test data, give your training data as --data instead.",
                    format_command("harden", f"--out {get_sibling_path('hardened')}"),
                )
            )
        elif "augment" in arguments:
            steps.append(
                NextStep(
                    "Retrain on reworded copies of your data",
                    "If this is your test data, give your training data as --data instead.",
                    format_command("augment", f"--out {get_sibling_path('augmented.jsonl')}"),
                )
            )
    elif summary["settings"].get("search") != "exhaustive" and "run" in arguments:
        steps.append(
            NextStep(
                "Search more thoroughly",
                "This tries every allowed swap, and then pairs of swaps.",
                format_command(
                    "run", f"--search exhaustive --out {get_sibling_path('exhaustive')}"
                ),
            )
        )
    explanation = "This exits with 1 if it is significantly more fragile or less accurate."
    if "run" not in arguments:
        explanation = f"Pass baseline={str(run_path)!r} to attack(), with the same rows."
    command = format_command("run", f"--baseline {run} --out {get_sibling_path('next')}")
    return [*steps, NextStep("Compare the next version of the model", explanation, command)]
