"""Prompt and request templates. One pass fills them, so no value is ever read as a template."""

import re
from collections.abc import Mapping

# {name} or {{name}}
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}|\{(\w*)\}")


def find_placeholders(template: str) -> set[str]:
    return {match[1] or match[2] for match in _PLACEHOLDER.finditer(template)}


def get_sole_placeholder(template: str) -> str | None:
    match = _PLACEHOLDER.fullmatch(template)
    return (match[1] or match[2]) if match else None


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """Braces that are not placeholders of `values` stay as they are."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1] or match[2], match[0]), template)
