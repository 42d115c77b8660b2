"""`runtime=deployment`: a real SuperLink, and one SuperNode process per lab."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from qsd_flower.components import Positive
from qsd_flower.errors import InputError
from qsd_flower.federation.notices import REAL_SHOTS_BEGIN
from qsd_flower.federation.order import Emit, Event, Order, Patience, Share, Train
from qsd_flower.federation.runtime import Labs, Runtime
from qsd_flower.files import write_text
from qsd_flower.simulation.evaluator import Scores

if TYPE_CHECKING:
    from qsd_flower.deploy.control import Control

MAX_LOCAL_LABS = 64


class Deployment(Runtime):
    """With no `address`, the federation is started on loopback, and stopped afterwards."""

    address: str | None
    certificate: str | None
    start_quorum: Share
    quorum: Share
    wait: Positive
    round_timeout: Positive

    def patience(self) -> Patience:
        return Patience(self.start_quorum, self.quorum, self.wait, self.round_timeout)

    def carry(self, order: Order, labs: Labs, emit: Emit) -> None:
        from qsd_flower.deploy.control import Control
        from qsd_flower.deploy.loopback import loopback_federation

        if not self.address:
            if order.clients > MAX_LOCAL_LABS:
                raise InputError(f"at most {MAX_LOCAL_LABS} lab processes start on one machine")
            with loopback_federation([*map(labs.node_config, range(order.clients))]) as control:
                return control.submit(order, emit)
        if labs.files:
            raise InputError("in a running federation each lab names its file in its node config")
        control = Control(self.address, Path(self.certificate) if self.certificate else None)
        if not isinstance(order, Train):
            return control.submit(order, emit)
        return _submit_resumably(control, order, emit)


def _submit_resumably(control: "Control", order: Train, emit: Emit) -> None:
    """The checkpoint is on the server. This side keeps its name, and the run that writes it."""
    name, run = (Path(order.checkpoint, file) for file in ("name", "run"))
    has_work = name.exists()
    if not has_work:
        write_text(name, secrets.token_hex(16))

    def watch(event: Event) -> None:
        nonlocal has_work
        # Labs may hold shots of a first round that never ended.
        has_work |= isinstance(event, Scores) or event == REAL_SHOTS_BEGIN
        emit(event)

    try:
        named = msgspec.structs.replace(order, checkpoint=name.read_text())
        control.submit(named, watch, run_file=run)
    finally:
        if not has_work:
            name.unlink()
            run.unlink(missing_ok=True)
