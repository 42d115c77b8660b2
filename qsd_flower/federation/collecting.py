"""The server's side of a fit: the labs agree on a plan, and each sends its statistics."""

import numpy as np
from flwr.app import ConfigRecord, Message, MessageType, RecordDict
from flwr.serverapp import Grid

from qsd_flower.errors import FederationError, one_line
from qsd_flower.federation.messages import CONFIG, COUNTS
from qsd_flower.federation.order import Collect, Collected, Emit
from qsd_flower.federation.replies import checked_arrays, raise_its_error
from qsd_flower.federation.roster import Roster, lab_names
from qsd_flower.federation.wire import pack
from qsd_flower.inference.plan import agree
from qsd_flower.learning.methods.method import Arrays, Format


def collect(order: Collect, grid: Grid, emit: Emit) -> Collected:
    """Every lab must take part: a fit without one would be another fit."""
    labs, timeout = range(order.clients), order.patience.round_timeout
    query = f"{MessageType.QUERY}.{COUNTS}"
    roster = Roster(grid, len(labs), query=query, greeting={}, wait=order.patience.wait, emit=emit)
    roster.gather(labs, len(labs), hope_for_all=True)
    lab_of = {roster.node_of[lab]: lab for lab in labs}
    outlines = [outline for node in lab_of if (outline := roster.introductions[node].outline)]
    if len(outlines) < len(labs):
        raise FederationError("a lab did not outline its counts")
    plan = agree(outlines, order.names)
    config = ConfigRecord({"plan": pack(plan.for_labs()), "seed": order.seed})
    content = RecordDict({CONFIG: config})
    requests = [Message(content, node, f"{MessageType.TRAIN}.{COUNTS}") for node in lab_of]
    statistics: dict[int, Arrays] = {}
    for reply in roster.grid.send_and_receive(requests, timeout=timeout):
        if (lab := lab_of.get(reply.metadata.src_node_id)) is None:
            continue  # the SuperLink's word that a node is gone
        formats: Format = {
            name: (shape, np.float64) for name, shape in plan.reply_format(lab).items()
        }
        try:
            raise_its_error(reply)
            statistics[lab] = checked_arrays(reply, formats)
            if any((array < 0).any() for array in statistics[lab].values()):
                raise FederationError("it holds a negative count")
        except Exception as error:
            raise FederationError(f"no usable reply from lab-{lab}: {one_line(error)}") from None
    if missing := set(labs) - statistics.keys():
        raise FederationError(f"no reply from {lab_names(missing)}, and a fit needs every lab")
    return Collected(plan, [statistics[lab] for lab in labs])
