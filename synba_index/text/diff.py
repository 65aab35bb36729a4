"""Splits a text at its edits, to display it before and after."""

from collections.abc import Iterator, Sequence
from html import escape

from synba_index.text.variant import Edit


def split_at_edits(
    text: str, edits: Sequence[Edit], field: int = 0
) -> Iterator[tuple[str, str | None]]:
    """Alternating (unchanged, None) and (old, new), starting and ending with unchanged text."""
    offset = 0
    for edit in sorted(edits):
        if edit.field == field:
            yield text[offset : edit.start], None
            yield edit.old, edit.new
            offset = edit.end
    yield text[offset:], None


def render_diff_html(fields: Sequence[str], edits: Sequence[Edit]) -> str:
    return "<br>".join(
        "".join(
            escape(old)
            if new is None
            else f'<del style="color:#c0392b">{escape(old)}</del> '
            f'<ins style="color:#1e8449">{escape(new)}</ins>'
            for old, new in split_at_edits(text, edits, field)
        )
        for field, text in enumerate(fields)
    )
