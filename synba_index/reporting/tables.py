"""Tables of metrics, as text and as HTML."""

from collections.abc import Sequence
from io import StringIO
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from synba_index.errors import replace_control_characters
from synba_index.reporting.html import write_page
from synba_index.utils.files import write_text
from synba_index.utils.output_directory import OutputDirectory


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def render_tables(tables: Sequence[TextTable]) -> str:
    console = Console(
        file=(output := StringIO()), width=240, markup=False, emoji=False, color_system=None
    )
    for table in tables:
        layout = Table(
            *map(replace_control_characters, table.header),
            box=box.SIMPLE_HEAD,
            show_header=any(table.header),
            show_edge=False,
            pad_edge=False,
        )
        for column in layout.columns[1:]:
            column.justify = "right"
        for row in table.rows:
            layout.add_row(*map(replace_control_characters, row))
        title = replace_control_characters(table.title)
        console.print(*filter(None, [title, layout]), "", sep="\n")
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines()).strip("\n")


def write_tables(
    directory: OutputDirectory[Any],
    stem: str,
    title: str,
    subtitle: str,
    tables: Sequence[TextTable],
) -> None:
    """Write `stem`.txt and `stem`.html."""
    with directory.write_file(f"{stem}.txt") as path:
        write_text(path, f"{title}\n{subtitle}\n\n{render_tables(tables)}\n")
    with directory.write_file(f"{stem}.html") as path:
        write_page(path, "tables.html", title=title, subtitle=subtitle, tables=tables)
