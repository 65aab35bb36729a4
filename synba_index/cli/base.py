"""What all commands share: parameter types, exit codes and terminal output."""

import io
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synba_index.errors import SynbaError, get_first_line, replace_control_characters

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

EXIT_GATE_FAILED = 1
EXIT_USAGE = 2
EXIT_SYSTEM = 3
EXIT_INTERRUPTED = 130

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
NEW_DIRECTORY = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)


class Command(click.Command):
    """Turns every exception into one line, and an exit code other than `EXIT_GATE_FAILED`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["context_settings"] = {"help_option_names": ["-h", "--help"], "show_default": True}
        super().__init__(*args, **kwargs)

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        with _translate_errors():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _translate_errors():
            return super().invoke(ctx)


class Group(Command, click.Group):
    pass


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
        return
    except click.exceptions.Exit, click.exceptions.NoArgsIsHelpError:
        raise
    except click.ClickException as error:
        with suppress(OSError):
            error.show(usage := io.StringIO())
            for line in usage.getvalue().splitlines():
                print_message(line)
        message, exit_code = "", EXIT_USAGE
    except SynbaError as error:
        message, exit_code = f"Error: {error}", EXIT_USAGE
    except SystemExit as error:
        message = f"Error: the model or a component called exit({error.code!r}). Remove that call."
        exit_code = EXIT_USAGE
    except KeyboardInterrupt, click.Abort:
        message, exit_code = "Interrupted. Rerun the command to resume.", EXIT_INTERRUPTED
    except OSError as error:
        message = f"Error: {error}. Fix the error and rerun the command to resume."
        exit_code = EXIT_SYSTEM
    except BaseException as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        message = (
            f"Error: unexpected {type(error).__name__} at {frame.filename}:{frame.lineno}: "
            f"{get_first_line(error)}"
        )
        exit_code = EXIT_SYSTEM
    if message:
        with suppress(OSError):
            print_message(message)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would flush it again on exit, and change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise click.exceptions.Exit(exit_code)


def create_console(stderr: bool = False) -> Console:
    from rich.console import Console

    class RaisingConsole(Console):
        def on_broken_pipe(self) -> None:  # The base class exits with 1.
            self.quiet = True
            raise BrokenPipeError("Broken pipe")

    # Users' text must never be interpreted as markup or emoji codes.
    return RaisingConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_message(message: str) -> None:
    """Print one line to standard error."""
    click.echo(replace_control_characters(message), err=True)


def print_output(*lines: str) -> None:
    """Print each argument as one line to standard output."""
    click.echo("\n".join(map(replace_control_characters, lines)))


def create_progress() -> Progress:
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=create_console(stderr=True),
        refresh_per_second=2,
    )


def check_gate(
    name: str, value: float | None, threshold: float | None, problems: Sequence[str]
) -> None:
    """Exit with `EXIT_GATE_FAILED` unless the metric is meaningful and reaches `threshold`."""
    if threshold is None:
        return
    if problems or value is None:
        print_message(" ".join(["Inconclusive, so the gate fails.", *problems]))
    elif not value >= threshold:  # `click.FloatRange` accepts NaN.
        print_message(f"{name} is {value:.1%}, below --fail-under {threshold:.1%}.")
    else:
        return
    click.get_current_context().exit(EXIT_GATE_FAILED)
