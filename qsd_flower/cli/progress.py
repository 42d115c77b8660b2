"""A progress bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def progress(*, after: float = 0) -> Iterator[Callable[[int, int, str], None]]:
    """Yields a function of (done, total, text). It shows nothing until `after` seconds."""
    bar: Any = None
    due = time.monotonic() + after

    def show(done: int, total: int, text: str) -> None:
        nonlocal bar
        if time.monotonic() < due:
            return None
        if not sys.stderr.isatty():
            return print(text, file=sys.stderr) if done else None
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task("")
        return bar.update(bar.task_ids[0], completed=done, total=total, description=text)

    with ExitStack() as stack:
        yield show
