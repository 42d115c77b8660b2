"""A deployed lab's SuperNode, which tells the server of an error only what is safe to tell."""

import copy
import logging
import pkgutil
import shutil
from collections.abc import Callable
from typing import Any

import msgspec
from flwr.app import Context, Error, Message, RecordDict

from qsd_flower.devices.journal import Journal
from qsd_flower.errors import Refusal, Waiting
from qsd_flower.federation.admission import Refusals
from qsd_flower.federation.client_app import build_client_app
from qsd_flower.federation.flower_supernode import Answer, run_supernode
from qsd_flower.federation.messages import CONFIG
from qsd_flower.federation.policy import LabPolicy, as_list
from qsd_flower.federation.roster import DISMISSAL

LogError = Callable[[Exception], None]
log = logging.getLogger(__name__)


def guarded_app(policy: LabPolicy, log_error: LogError) -> Answer:
    """It answers None while the bench has not, so that the node can hear the server meanwhile."""
    mods = [pkgutil.resolve_name(name) for name in as_list(policy.mods)]
    app = build_client_app(policy=msgspec.structs.replace(policy, waits=False), mods=mods)
    awaited = ""

    def answer(message: Message, context: Context) -> Message | None:
        nonlocal awaited
        before = copy.deepcopy(context.state)
        try:
            if message.metadata.message_type == DISMISSAL:
                return _forget_run(policy, message)
            return app(message, context)
        except Exception as error:
            if isinstance(error, Waiting) and policy.waits:
                context.state = before  # the next attempt counts these shots
                if awaited != str(error):
                    log.warning(awaited := str(error))
                return None
            log_error(error)
            # Any other error's text may quote the lab's data.
            is_safe = isinstance(error, Refusal)
            reason = str(error) if is_safe else "the reason is in the lab's own log"
            return Message(Error(0, reason), reply_to=message)

    return answer


def _forget_run(policy: LabPolicy, dismissal: Message) -> Message:
    run: Any = dismissal.content[CONFIG]["run"]
    if folder := Journal.of(policy.state, policy.partition_id, run).folder:
        shutil.rmtree(folder, ignore_errors=True)
    return Message(RecordDict(), reply_to=dismissal)


def run_node(policy: LabPolicy, log_error: LogError, **connection: Any) -> None:
    run_supernode(guarded_app(policy, log_error), Refusals().explain, **connection)
