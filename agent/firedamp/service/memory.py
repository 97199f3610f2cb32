"""Hand freed memory back to the system, which on a gateway other services are waiting for.

Left alone, glibc keeps the peak of a snapshot or of loading models for good. Elsewhere these do
nothing.
"""

import ctypes

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from malloc.h
_LARGE_BYTES = 64 * 1024
"""Less than a model's graph and its file, which would leave holes in the heap."""


def keep_heap_small() -> None:
    """Call before any thread starts: one heap for all, and large buffers outside it."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


def release_freed_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
