"""What a deployment's server receives while labs are killed, on loopback or in containers."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as Proto
from scipy.stats import binom

import qsd_flower
from qsd_flower.federation import inprocess
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.messages import ARRAYS, CONFIG, MASKS, Introduction
from qsd_flower.federation.schedule import Schedule
from qsd_flower.federation.wire import from_record, unpack

FALSE_ALARMS = 1e-9  # for each array; a run tests fewer than 100
LABS = 7
JOB = ["method=tomography", "device=numpy", f"clients={LABS}", "samples=15", "repeats=200"]
QUORUM = "runtime.quorum=0.25"
KILLS = {0: "Hello 1", 1: "Group 1", 2: "Input 1", 3: "Confirm 1", 4: "Reveal 2"}
# A lab that dies after its masked input has arrived still counts in that round.
SURVIVORS = {1: [3, 4, 5, 6], 2: [4, 5, 6], 3: [5, 6]}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Wiretap:
    """The folder of deploy/wiretap/sitecustomize.py, which a container's user may write too."""

    def __init__(self, folder, kills=None, *, stay_dead=False):
        self.folder = Path(shutil.copytree(Path(__file__).parent / "deploy/wiretap", folder))
        (self.folder / "received").mkdir()
        for lab, stage in (kills or {}).items():
            (self.folder / f"kill-{lab}").write_text(stage)
        if stay_dead:
            (self.folder / "stay-dead").touch()
        for path in [self.folder, *self.folder.iterdir()]:
            path.chmod(0o777)

    def killed(self):
        return {int(path.name[7:]): path.read_text() for path in self.folder.glob("killed-*")}

    def received(self):
        return [path.read_bytes() for path in sorted(self.folder.glob("received/*"))]


def is_uniform(words):
    """Exact binomial tests of each of the 64 bits and 256 byte values, with Bonferroni's bound."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    ones = np.unpackbits(octets).reshape(-1, 64).sum(axis=0)
    tallies = [
        (ones, words.size, 1 / 2),
        (np.bincount(octets, minlength=256), octets.size, 1 / 256),
    ]
    tails = [np.minimum(binom.cdf(k, n, p), binom.sf(k - 1, n, p)).min() for k, n, p in tallies]
    return min(tails) > FALSE_ALARMS / (2 * (64 + 256))


def arrays_by_lab_and_round(received):
    lab_of, arrays = {}, {}
    for message in (message_from_proto(Proto.FromString(packed)) for packed in received):
        if message.has_error():
            continue
        node, content = message.metadata.src_node_id, message.content
        if introduction := content.config_records.get(CONFIG, {}).get("introduction"):
            (lab_of[node],) = unpack(introduction, Introduction).labs
        if content.array_records:
            key = lab_of[node], int(message.metadata.group_id)
            assert key not in arrays
            assert list(content.array_records) == [ARRAYS]
            arrays[key] = from_record(content.array_records[ARRAYS])
    return arrays


def run_in_process(survivors):
    """The job with no masks, of these labs in each round; and what its server receives."""
    received, pull = [], InProcessGrid.pull_messages

    def record(grid, message_ids):
        replies = pull(grid, message_ids)
        received.extend(message_to_proto(reply).SerializeToString() for reply in replies)
        return replies

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inprocess, "blocks_of_labs", lambda *_: np.arange(LABS)[:, None])
        patch.setattr(Schedule, "labs", lambda _, round_: survivors[round_])
        patch.setattr(InProcessGrid, "pull_messages", record)
        return qsd_flower.run(*JOB), received


def shows(received, array):
    """Whether its start stands in a message: as it is, or as the words of a sum."""
    forms = (array.ravel()[:256].astype(dtype).tobytes() for dtype in (array.dtype, np.int64))
    return any(form in packed for form in forms for packed in received)


def check_that_only_sums_show(tap, result):
    """Of JOB, in which the labs were killed as KILLS says."""
    assert tap.killed() == {lab: stage.split()[0] for lab, stage in KILLS.items()}
    assert [list(map(int, labs.split())) for labs in result.per_round.labs] == [*SURVIVORS.values()]
    reference, unmasked = run_in_process(SURVIVORS)
    assert result.rounds.equals(reference.rounds)
    assert result.shots == reference.shots

    received = tap.received()
    masked, plain = map(arrays_by_lab_and_round, (received, unmasked))
    assert masked.keys() == plain.keys() == {(n, r) for r, labs in SURVIVORS.items() for n in labs}
    for (lab, round_), reply in masked.items():
        assert list(reply) == [MASKS]
        assert is_uniform(reply[MASKS])
        for other in (key for key in masked if key < (lab, round_)):  # no mask serves twice
            assert is_uniform(reply[MASKS] - masked[other][MASKS])
        for array in plain[lab, round_].values():
            assert not is_uniform(array.astype(np.uint64).ravel())
            assert shows(unmasked, array)
            assert not shows(received, array)
