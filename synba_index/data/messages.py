"""Users' names and values in error messages: bounded in length, with control characters escaped."""

from collections.abc import Sequence

_MAX_VALUE_LENGTH = 40
_MAX_LISTED_COUNT = 10


def format_value(value: object) -> str:
    text = str(value)
    return repr(text[:_MAX_VALUE_LENGTH])[1:-1] + "..." * (len(text) > _MAX_VALUE_LENGTH)


def format_values(values: Sequence[object], quote: str = "") -> str:
    listed = ", ".join(quote + format_value(value) + quote for value in values[:_MAX_LISTED_COUNT])
    omitted_count = len(values) - _MAX_LISTED_COUNT
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed
