"""A second process that loads Matplotlib while a command computes, and then draws its plots.

Loading takes a third of a small command's time, and a thread would share the interpreter's lock.
Without that process, as in a Python session, plots are drawn in this one.
"""

import io
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_painters: list["Connection"] = []


def draw(plot: str, *arguments: Any) -> Any:
    """Call a function of `plots`, named as in "fit.draw_states"."""
    for painter in _painters:
        with suppress(EOFError, OSError):  # it has ended; drawing here gives any error its cause
            painter.send((plot, arguments))
            return painter.recv()
    return _draw_here(plot, arguments)


@contextmanager
def second_process() -> Iterator[None]:
    """Enter it before the work starts any thread, since it may fork."""
    import multiprocessing

    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs, ours), daemon=True)
    with ours:
        with theirs, suppress(OSError):  # no more processes are allowed
            process.start()
        _painters.append(ours)
        try:
            yield
        finally:
            _painters.remove(ours)
            if process.pid:
                process.kill()
                process.join()


def has_spare_core() -> bool:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0)) > 1
    return (os.cpu_count() or 1) > 1


def _draw_here(plot: str, arguments: tuple[Any, ...]) -> Any:
    module, function = plot.split(".")
    return getattr(import_module(f"qsd_flower.reporting.plots.{module}"), function)(*arguments)


def _serve(requests: "Connection", commands_end: "Connection") -> None:
    """Ends when the command does, even if that is killed, and on any error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    commands_end.close()
    with suppress(Exception):
        _warm_up()
        while True:
            requests.send(_draw_here(*requests.recv()))


def _warm_up() -> None:
    """A first figure loads the fonts and the PNG writer."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    from qsd_flower.reporting.plots.canvas import STYLE

    with mpl.rc_context(STYLE):
        figure = Figure((1, 1))
        figure.text(0, 0, "0")
        figure.savefig(io.BytesIO(), format="png")
