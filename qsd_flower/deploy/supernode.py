"""A lab's process: a Flower SuperNode that runs only the code installed at the lab."""

import os
import sys
import time
import tomllib
from pathlib import Path

from qsd_flower.deploy.processes import child, die_with_parent
from qsd_flower.errors import InputError, one_line
from qsd_flower.files import read_text

RETRY_SECONDS = 2
ERROR_PREFIX = "lab error: "


def serve(bundle: Path, address: str | None) -> None:
    """Stay connected. A SuperNode ends when the server restarts, or still counts it as online."""
    for name in ("ca.crt", "node.key"):
        read_text(bundle / name, max_megabytes=1)
    try:
        tomllib.loads(read_text(bundle / "node.toml", max_megabytes=1))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{bundle / 'node.toml'}: {error}") from None
    address = address or read_text(bundle / "server.txt", max_megabytes=1).strip()
    while True:
        with child(__name__, [bundle.resolve(), address]) as process:
            process.wait()
        time.sleep(RETRY_SECONDS)


def connect(bundle: Path, address: str) -> None:
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key
    from flwr.app import Context, Error, Message

    from qsd_flower.federation.client_app import app
    from qsd_flower.federation.flower_internals import flatten_dict, run_supernode

    def answer(message: Message, context: Context) -> Message:
        try:
            return app(message, context)
        except Exception as error:  # its text may quote the lab's data, so it stays here
            print(ERROR_PREFIX + one_line(error), file=sys.stderr, flush=True)
            return Message(Error(0, "the reason is in the lab's own log"), reply_to=message)

    os.chdir(bundle)
    sys.path.append(str(bundle))  # for the lab's own device class
    run_supernode(
        answer,
        address=address,
        certificate=Path("ca.crt").read_bytes(),
        key=load_ssh_private_key(Path("node.key").read_bytes(), None),
        node_config=flatten_dict(tomllib.loads(read_text(Path("node.toml"), max_megabytes=1))),
    )


if __name__ == "__main__":
    die_with_parent(gracefully=True)
    connect(Path(sys.argv[1]), sys.argv[2])
