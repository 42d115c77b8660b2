"""The server's patience, on a grid whose labs answer when a test lets them."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict

from qsd_flower.devices.journal import Journal
from qsd_flower.federation import waiting
from qsd_flower.federation.flower_internals import start_local_run
from qsd_flower.federation.messages import Introduction
from qsd_flower.federation.node import guarded_app
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.federation.roster import Roster

NODE = 2


class Link:
    """One node, which replies after `polls` looks. The link reports it while it is offline."""

    def __init__(self, polls):
        start_local_run()
        self.polls, self.sent, self.is_online = polls, [], True
        self.node = SimpleNamespace(
            node_id=NODE, name="lab-0", last_activated_at="first", online_until=time.time()
        )

    def get_nodes(self):
        return [self.node] if self.is_online else []

    def push_messages(self, messages):
        for message in messages:
            vars(message.metadata)["_message_id"] = f"message-{len(self.sent)}"
            self.sent.append(message)
        return [message.metadata.message_id for message in messages]

    def pull_messages(self, ids):
        asked = [message for message in self.sent if message.metadata.message_id in ids]
        if not self.is_online:
            loss = Message(Error(0, "gone"), reply_to=asked[0])
            vars(loss.metadata)["_src_node_id"] = 1
            return [loss]
        self.polls -= 1
        return [Message(RecordDict(), reply_to=message) for message in asked if self.polls < 0]


def roster_on(link, *, is_exact):
    notices = []
    roster = Roster(link, 1, query="query", greeting={"run": b"r"}, wait=0.1, emit=notices.append)
    roster.introductions[NODE] = Introduction([0], is_exact=is_exact)
    roster.grid.get_nodes()
    return roster, notices


def ask(roster):
    content = RecordDict({"config": ConfigRecord()})
    return roster.grid.send_and_receive([Message(content, NODE, "train", ttl=0.01)], timeout=0.01)


def test_a_real_lab_is_awaited_past_the_timeout():
    roster, notices = roster_on(link := Link(polls=4), is_exact=False)
    assert [reply.has_error() for reply in ask(roster)] == [False]
    assert link.sent[0].metadata.ttl == waiting.NO_EXPIRY
    assert [notice.text.partition(":")[0] for notice in notices] == ["waiting for lab-0"]


def test_a_slow_simulated_lab_gets_one_more_chance_once_it_is_free():
    roster, notices = roster_on(link := Link(polls=100), is_exact=True)
    assert (ask(roster), roster.grid.too_slow()) == ([], {NODE})
    link.polls = 0
    assert roster.grid.too_slow() == set()
    link.polls = 100
    assert ask(roster) == []
    link.polls = 0
    assert roster.grid.too_slow() == {NODE}
    assert "asked no more" in notices[-1].text
    link.node.last_activated_at = "second"
    assert roster.grid.too_slow() == set()


@pytest.mark.parametrize("is_online", [True, False])
def test_only_a_lab_that_was_heard_clears_its_journal(is_online, monkeypatch):
    monkeypatch.setattr(waiting, "RETURN_SECONDS", 0)
    for run in (b"r", b"another"):
        Journal.of("state", 0, run).write("seed", b"1")
    roster, _ = roster_on(link := Link(polls=0), is_exact=False)
    link.is_online = is_online
    assert [reply.has_error() for reply in ask(roster)] == [not is_online]
    roster.dismiss()
    answer = guarded_app(LabPolicy(partition_id=0, state="state"), pytest.fail)
    for dismissal in link.sent[1:]:
        answer(dismissal, Context(1, NODE, {}, RecordDict(), {}))
    assert len(list(Path("state").iterdir())) == (1 if is_online else 2)
    assert Journal.of("state", 0, b"another").read("seed") == b"1"
