"""`runtime=deployment`: a real SuperLink, and one SuperNode process per lab."""

import secrets
from pathlib import Path

import msgspec

from qsd_flower.components import Positive
from qsd_flower.errors import InputError
from qsd_flower.federation.order import Emit, Order, Patience, Share
from qsd_flower.federation.runtimes.runtime import Labs, Runtime
from qsd_flower.files import write_text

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
        from qsd_flower.federation.deploy.control import Control
        from qsd_flower.federation.deploy.loopback import loopback_federation

        if not self.address:
            if order.job.clients > MAX_LOCAL_LABS:
                raise InputError(f"at most {MAX_LOCAL_LABS} lab processes start on one machine")
            with loopback_federation(labs.node_configs(order.job.clients)) as control:
                return control.submit(order, emit)
        if labs.settings:
            raise InputError("in a running federation each lab names its file in its node config")
        control = Control(self.address, Path(self.certificate) if self.certificate else None)
        if not order.checkpoint:
            return control.submit(order, emit)
        # The checkpoint is on the server. This side keeps its name, and the run that writes it.
        folder = Path(order.checkpoint)
        folder.mkdir(exist_ok=True)
        if not (folder / "name").exists():
            write_text(folder / "name", secrets.token_hex(16))
        order = msgspec.structs.replace(order, checkpoint=(folder / "name").read_text())
        return control.submit(order, emit, run_file=folder / "run")
