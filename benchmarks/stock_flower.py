"""An empty Flower app on Flower's own processes, with their default settings."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from qsd_flower.deploy.control import Control
from qsd_flower.deploy.layout import write_credentials
from qsd_flower.deploy.loopback import free_port

PYPROJECT = """
[project]
name = "empty"
version = "1.0.0"
[tool.flwr.app]
publisher = "benchmark"
components = { serverapp = "empty:server", clientapp = "empty:client" }
config = { nodes = 0, rounds = 0 }
"""
APP = """
import time
import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

server = ServerApp()
client = ClientApp()

@client.train()
def train(message, context):
    reply = {"arrays": message.content["arrays"], "metrics": MetricRecord({"num-examples": 1})}
    return Message(RecordDict(reply), reply_to=message)

@server.main()
def main(grid, context):
    nodes, rounds = context.run_config["nodes"], context.run_config["rounds"]
    strategy = FedAvg(fraction_evaluate=0, min_train_nodes=nodes, min_available_nodes=nodes)
    ends = []
    note = lambda *_: ends.append(time.time())
    strategy.start(grid, ArrayRecord([np.zeros(50)]), rounds, evaluate_fn=note)
    print("seconds a round:", (ends[-1] - ends[1]) / (rounds - 1))
"""


def seconds_per_round(folder: Path, nodes: int, rounds: int, *, simulation: bool = False) -> float:
    """After the first round, which pays for start-up."""
    port, folder = free_port(), folder.resolve()
    address = f"127.0.0.1:{port}"
    write_credentials(folder, [{}] * nodes, address=address)
    (folder / "empty").mkdir()
    (folder / "empty/pyproject.toml").write_text(PYPROJECT)
    (folder / "empty/empty.py").write_text(APP)
    connection = f'address = "{address}"\nroot-certificates = "{folder}/server/ca.crt"\n'
    (folder / "config.toml").write_text(
        f'[superlink]\ndefault = "own"\n[superlink.own]\n{connection}'
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"FLWR_HOME": str(folder), "PATH": path}
    with ExitStack() as stack:

        def start(command: str, cwd: Path) -> None:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command.split(), cwd=cwd, env=environment, **quiet)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        tls = "--ssl-ca-certfile ca.crt --ssl-certfile server.crt --ssl-keyfile server.key"
        mode = "--simulation" if simulation else "--enable-supernode-auth"
        start(f"flower-superlink --port {port} {tls} {mode}", folder / "server")
        control = Control(address, folder / "server/ca.crt")
        control.wait_until_up(60)
        for lab in range(0 if simulation else nodes):
            control.register(folder / f"server/labs/lab-{lab}.pub")
            keys = "--root-certificates ca.crt --auth-supernode-private-key node.key"
            start(
                f"flower-supernode --superlink {address} --port {free_port()} {keys}",
                folder / f"labs/lab-{lab}",
            )
        command = [
            "flwr",
            "run",
            folder / "empty",
            "--stream",
            "-c",
            f"nodes={nodes} rounds={rounds}",
        ]
        command += ["--federation-config", f"num-supernodes={nodes}"] * simulation
        log = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, check=True
        )
    return float(re.search(r"seconds a round: (\S+)", log.stdout)[1])
