"""Errors whose message is meant for the user."""

import linecache
import traceback
from collections.abc import Sequence
from typing import Any


class QsdError(Exception):
    """A failure that its one-line message explains."""


class InputError(QsdError, ValueError):
    """A setting or a file that cannot be used."""


class FederationError(QsdError, RuntimeError):
    """A federation that could not start or finish."""


class Waiting(QsdError):
    """A request that has no answer yet. The same command goes on once it has."""

    def __init__(self, text: str, questions: Sequence[Any] = ()) -> None:
        super().__init__(text)
        self.questions = list(questions)


class BadAnswer(InputError, Waiting):
    """An answer that does not fit its request, which stays open."""


class Refusal(InputError):
    """A request that a lab's policy forbids. Its text quotes none of the lab's data."""


def one_line(error: BaseException) -> str:
    """The error's message. An unforeseen one also gets its type, and its line in a user's class."""
    text = " ".join(str(error).split())
    if isinstance(error, QsdError):
        return text
    return f"{type(error).__name__}: {text}{_users_line(error)}"


def _users_line(error: BaseException) -> str:
    """The innermost line that belongs to a user's subclass of one of our classes."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        bases = type(frame.f_locals.get("self")).__mro__
        if not _is_ours(frame.f_globals.get("__name__", "")) and any(
            _is_ours(base.__module__) for base in bases
        ):
            code = frame.f_code
            source = linecache.getline(code.co_filename, line).strip()
            place = f" ({code.co_filename}, line {line}, in {code.co_qualname}: {source})"
    return place


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == __package__
