"""Returns a lasting process's freed memory to the system."""

import ctypes
import gc

M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Before threads start: glibc gives each a heap of its own, whose end it cannot trim."""
    if configure := getattr(ctypes.CDLL(None), "mallopt", None):
        configure(M_ARENA_MAX, 1)


def release_memory() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
