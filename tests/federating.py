"""A run on a grid with one node for each lab, as a deployment has."""

import tempfile
from pathlib import Path

from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.federation.client_app import build_client_app as labs_app
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.order import Notice, Patience
from qsd_flower.federation.server_app import serve
from qsd_flower.simulation.evaluator import Scores

SMALL = ["device=numpy", "clients=3", "samples=15", "repeats=4"]


def order_of(*words, **patience):
    job = resolve(gather([*SMALL, *words], {})).job
    patience = Patience(**{"quorum": 0.5, "wait": 0.2} | patience)
    return job.order(patience, Path(tempfile.mkdtemp(dir=".")))


def federate(*words, tamper=lambda replies: replies, nodes=None, app=None, order=None, **patience):
    """The rounds' scores and the notices, with `tamper` applied to the replies of round 2."""

    class Grid(InProcessGrid):
        def pull_messages(self, message_ids):
            replies = super().pull_messages(message_ids)
            replies.sort(key=lambda reply: reply.metadata.src_node_id)
            return tamper(replies) if replies[0].metadata.group_id == "2" else replies

    events, order = [], order or order_of(*words, **patience)
    nodes = nodes or [{"partition-id": lab} for lab in range(order.clients)]
    serve(order, Grid(app or labs_app(), nodes), events.append)
    rounds = [event for event in events if isinstance(event, Scores)]
    return rounds, " ".join(event.text for event in events if isinstance(event, Notice))
