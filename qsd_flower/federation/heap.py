"""Returns a lasting process's freed memory to the system."""

import ctypes
import gc


def release_memory() -> None:
    """glibc keeps what each thread has freed, so a process would stay at the sum of their peaks."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
