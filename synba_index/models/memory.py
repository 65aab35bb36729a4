"""Returns freed heap memory to the operating system.

oneDNN caches a small object for each new batch shape. These fragment glibc's heap, which then keeps
gigabytes of freed activations.
"""

import ctypes
import platform
from functools import cache

import psutil

_MAX_GROWTH_BYTES = 200 * 2**20


class HeapTrimmer:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._trimmed_size = 0

    def trim_if_grown(self) -> None:
        """Not after every batch, since reusing returned memory costs page faults."""
        if self._library and _get_resident_size() > self._trimmed_size + _MAX_GROWTH_BYTES:
            self._library.malloc_trim(0)
            self._trimmed_size = _get_resident_size()


@cache
def get_heap_trimmer() -> HeapTrimmer:
    return HeapTrimmer()


def _get_resident_size() -> int:
    return int(psutil.Process().memory_info().rss)
