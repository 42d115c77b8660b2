"""How a command ends when something is wrong: one line, a non-zero status, and no traceback."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from qsd_flower.errors import InputError, Waiting, one_line


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


class _Warnings(logging.Handler):
    """Prints through `sys.stderr` as it is at that moment, so a progress bar stays whole."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


_WARNINGS = _Warnings(logging.WARNING)


@contextmanager
def reported_errors() -> Iterator[None]:
    """QSD_FLOWER_DEBUG=1 shows the traceback instead."""
    logging.getLogger("qsd_flower").addHandler(_WARNINGS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as error:
        print("interrupted", *getattr(error, "__notes__", ()), sep="; ", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if os.environ.get("QSD_FLOWER_DEBUG"):
            raise
        notes = getattr(error, "__notes__", ())
        if type(error) is Waiting:
            print(error, *notes, sep="\n", file=sys.stderr)
            sys.exit(3)
        print(f"error: {one_line(error)}", *notes, sep="; ", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        signal.signal(signal.SIGTERM, before)
        logging.getLogger("qsd_flower").removeHandler(_WARNINGS)
