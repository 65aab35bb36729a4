"""The `synba` command."""

import click

from synba_index import __version__
from synba_index.cli.augment import augment_command
from synba_index.cli.base import Group
from synba_index.cli.build_index import build_index_command
from synba_index.cli.calibrate import calibrate_command
from synba_index.cli.compare import compare_command
from synba_index.cli.evaluate import evaluate_command
from synba_index.cli.export import export_command
from synba_index.cli.harden import harden_command
from synba_index.cli.lexiguard import lexiguard_group
from synba_index.cli.lookup import lookup_command
from synba_index.cli.review import review_command
from synba_index.cli.run import run_command


@click.group(
    commands=[
        run_command, lookup_command, evaluate_command, export_command, compare_command,
        calibrate_command, review_command, augment_command, harden_command, lexiguard_group,
        build_index_command,
    ],
    cls=Group,
)  # fmt: skip
@click.version_option(__version__)
def synba() -> None:
    """Find the synonyms that break a text classifier, then harden it."""
