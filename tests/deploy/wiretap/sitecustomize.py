"""Watches and disturbs a deployment from outside the package. Python imports it at start-up.

A copy stands in a folder on PYTHONPATH, and that folder holds its orders and its records:

    received/N      each message that the ServerApp receives, whole
    await           the server goes on only once this many labs are online
    kill-L          "STAGE N": lab L is killed when it has made its Nth answer to that stage
    stay-dead       a killed lab's process does not start again
"""

import itertools
import os
import signal
import sys
import time
import tomllib
from pathlib import Path

FOLDER = Path(__file__).parent


def tap_server():
    from flwr.common.serde import message_to_proto

    from qsd_flower.federation import server_app
    from qsd_flower.federation.polling import PromptGrid

    class Tapped(PromptGrid):
        def get_nodes(self):
            awaited = FOLDER / "await"
            needed = int(awaited.read_text() or 0) if awaited.exists() else 0
            while len(nodes := list(self.inner.get_nodes())) < needed:
                time.sleep(0.2)
            return nodes

        def pull_messages(self, message_ids):
            replies = list(self.inner.pull_messages(message_ids))
            for reply in replies:
                record = FOLDER / "received" / f"{time.time_ns()}-{next(numbers):06}"
                record.write_bytes(message_to_proto(reply).SerializeToString())
            return replies

    serve, numbers = server_app.serve, itertools.count()
    server_app.serve = lambda order, grid, emit: serve(order, Tapped(grid), emit)


def doom_lab(bundle):
    lab = tomllib.loads(Path(bundle, "node.toml").read_text())["partition-id"]
    order, killed = FOLDER / f"kill-{lab}", FOLDER / f"killed-{lab}"
    if killed.exists() and (FOLDER / "stay-dead").exists():
        os.read(0, 1)  # until its parent ends
        os._exit(0)
    if killed.exists() or not order.exists():
        return

    from qsd_flower.federation.guard import Guard
    from qsd_flower.federation.messages import MASKS
    from qsd_flower.federation.wire import unpack
    from qsd_flower.privacy.masks import Stage

    (fatal, nth), answered = order.read_text().split(), []

    def mortal(answer, stage_of):
        def answer_or_die(guard, *arguments, **options):
            reply = answer(guard, *arguments, **options)
            answered.append(stage_of(guard))
            if answered.count(fatal) == int(nth):
                killed.write_text(answered[-1])
                os.kill(os.getpid(), signal.SIGKILL)
            return reply

        return answer_or_die

    Guard.give = mortal(Guard.give, lambda _: "Input")
    Guard.answer = mortal(Guard.answer, lambda own: type(unpack(own.config[MASKS], Stage)).__name__)


if any(word.endswith("flwr-serverapp") for word in sys.orig_argv):
    tap_server()
elif "qsd_flower.deploy.supernode" in sys.orig_argv:
    doom_lab(sys.orig_argv[-2])
