"""Hand freed memory back to the system, which on a gateway other services are waiting for."""

import ctypes


def release_freed_memory() -> None:
    """glibc keeps the peak of a snapshot or of loading models for good, unless told not to."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
