"""Errors whose message is meant for the user."""


class QsdError(Exception):
    """A failure that its one-line message explains."""


class InputError(QsdError, ValueError):
    """A setting or a file that cannot be used."""


class FederationError(QsdError, RuntimeError):
    """A federation that could not start or finish."""


def one_line(error: BaseException) -> str:
    """The error's message, with its type where the message alone may not explain it."""
    text = " ".join(str(error).split())
    return text if isinstance(error, QsdError) else f"{type(error).__name__}: {text}"
