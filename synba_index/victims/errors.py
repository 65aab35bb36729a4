"""The errors that end a run early, after which it resumes with no work lost."""

from synba_index.errors import SynbaError


class VictimUnavailableError(SynbaError):
    """The model cannot be queried now."""


class QueryLimitError(VictimUnavailableError):
    """The next call would exceed `max_total_queries`."""


class OutageError(VictimUnavailableError):
    """An endpoint failed every retry, whatever the text."""
