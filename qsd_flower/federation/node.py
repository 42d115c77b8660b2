"""A deployed lab's SuperNode, which tells the server of an error only what is safe to tell."""

import pkgutil
from collections.abc import Callable
from typing import Any

from flwr.app import Context, Error, Message

from qsd_flower.errors import Refusal
from qsd_flower.federation.client_app import build_client_app
from qsd_flower.federation.flower_internals import run_supernode
from qsd_flower.federation.policy import LabPolicy, as_list

LogError = Callable[[Exception], None]


def guarded_app(policy: LabPolicy, log_error: LogError) -> Callable[[Message, Context], Message]:
    mods = [pkgutil.resolve_name(name) for name in as_list(policy.mods)]
    app = build_client_app(policy=policy, mods=mods)

    def answer(message: Message, context: Context) -> Message:
        try:
            return app(message, context)
        except Exception as error:
            log_error(error)
            # Any other error's text may quote the lab's data.
            is_safe = isinstance(error, Refusal)
            reason = str(error) if is_safe else "the reason is in the lab's own log"
            return Message(Error(0, reason), reply_to=message)

    return answer


def run_node(policy: LabPolicy, log_error: LogError, **connection: Any) -> None:
    run_supernode(guarded_app(policy, log_error), **connection)
