"""What a method has the labs and the server send each other, whichever runtime carries it."""

from qsd_flower.arrays import keyed_rng
from qsd_flower.learning.protocol import Protocol


def traffic(protocol: Protocol, replies: float) -> dict[str, float]:
    """Per repeat, over all labs and rounds. Labs that learn alone send only what is scored."""
    method, task = protocol.learner, protocol.task
    exchanges = replies * method.is_federated
    told = method.instruct(task, method.start(task, keyed_rng(0, "server")))
    received = sum(array[:1].nbytes for array in told.values())
    sent = sum(array.nbytes for array in protocol.blank_reply(1).values())
    return {
        "messages": 2 * exchanges,
        "bytes_sent": exchanges * sent / task.repeats,
        "bytes_received": exchanges * received / task.repeats,
    }
