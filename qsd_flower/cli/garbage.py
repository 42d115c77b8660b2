"""Searching the libraries' objects for garbage, as they load and on exit, outlasts a small job."""

import atexit
import gc

WHILE_LOADING = 1_000_000  # new objects before a search: more than the libraries make
WHILE_WORKING = gc.get_threshold()[0]  # as usual: a small circle can hold large arrays


def skip_on_exit() -> None:
    atexit.register(gc.freeze)


def postpone() -> None:
    gc.set_threshold(WHILE_LOADING)


def resume() -> None:
    """What has been loaded by now is never searched."""
    if gc.get_threshold()[0] == WHILE_LOADING:
        gc.freeze()
        gc.set_threshold(WHILE_WORKING)
