"""The callbacks through which long operations report progress."""

from collections.abc import Callable

# Takes the number of completed items.
type ProgressCallback = Callable[[int], None]
# Takes a task's name and item count, and returns the task's callback.
type ProgressTracker = Callable[[str, int], ProgressCallback]
