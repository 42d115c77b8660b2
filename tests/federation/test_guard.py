"""Masked runs among labs with data of their own, each of which keeps its state on disk."""

import json
from pathlib import Path

import numpy as np
import pytest
from federating import labs_app, order_of
from flwr.app import ConfigRecord, Error, Message, RecordDict

from qsd_flower.cli.main import main
from qsd_flower.errors import FederationError, InputError, Refusal
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.policy_file import make_policy
from qsd_flower.federation.server_app import serve
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.learning.methods.personal import Personal
from qsd_flower.privacy.masks import Hello, Stage, Standing
from qsd_flower.simulation.evaluator import Scores

PRIVATE = ["method=tomography", "privacy.epsilon=1", "sync_every=5"]


def stage_of(message):
    if message.metadata.message_type.startswith("train"):
        return f"round {message.metadata.group_id}"
    asked = message.content["config"].get("masks")
    return type(unpack(asked, Stage)).__name__ if asked else "greeting"


class Interrupted(Exception):
    pass


def federate(*words, labs=5, own=None, before=lambda stage, lab: None, order=None, **patience):
    """`before` sees each request, and a lab is gone once it has returned True for it."""
    gone, events = set(), []

    class Grid(InProcessGrid):
        def get_node_ids(self):
            return {*super().get_node_ids()} - gone

        def push_messages(self, messages):
            for message in messages:
                if before(stage_of(message), (node := message.metadata.dst_node_id) - 2):
                    gone.add(node)
                if node in gone:
                    vars(message.metadata)["_message_id"] = name = next(self._ids)
                    self._replies[name] = Message(Error(0, "killed"), reply_to=message)
                    yield name
                else:
                    yield from super().push_messages([message])

    nodes = [
        {"partition-id": lab, "sigma": 4.0, "state": f"state-{lab}"} | (own or {}).get(lab, {})
        for lab in range(labs)
    ]
    order = order or order_of(f"clients={labs}", *words, **patience)
    serve(order, Grid(labs_app(), nodes), events.append)
    return [event for event in events if isinstance(event, Scores)], events


def losing(**stages):
    return lambda stage, lab: stages.get(f"lab{lab}") == stage


@pytest.mark.parametrize("method", ["fedavg", "balanced", "tomography"])
@pytest.mark.parametrize(
    ("lost", "first_missed"),
    [
        ({"lab1": "Hello"}, {1: 1}),
        ({"lab1": "Group"}, {1: 1}),
        ({"lab1": "round 2"}, {1: 2}),
        ({"lab1": "round 2", "lab3": "Confirm"}, {1: 2, 3: 3}),
        ({"lab1": "Reveal"}, {1: 2}),
    ],
)
def test_the_sum_is_exact_with_a_lab_lost_at_each_stage(method, lost, first_missed):
    masked, _ = federate(f"method={method}", before=losing(**lost))
    plain, _ = federate(
        f"method={method}",
        "privacy.masks=false",
        own={lab: {"share_replies": True} for lab in range(5)},
        before=losing(**{f"lab{lab}": f"round {n}" for lab, n in first_missed.items()}),
    )
    for one, other in zip(masked, plain, strict=True):
        assert one.labs == other.labs
        np.testing.assert_array_equal(one.theta, other.theta)
        np.testing.assert_array_equal(one.shots, other.shots)


def test_half_of_the_labs_may_go_at_once():
    lost = losing(lab0="round 2", lab1="round 2", lab2="round 2")
    assert federate(labs=6, before=lost)[0][1].labs == [3, 4, 5]
    with pytest.raises(FederationError, match=r"round 2: .* quorum is not met"):
        federate(labs=5, before=lost)


def test_a_whole_group_takes_two_trips_a_round():
    stages = []
    federate(before=lambda stage, lab: lab == 0 and stages.append(stage))
    assert stages[:3] == ["greeting", "Hello", "Group"]
    assert stages[3:] == ["round 1", "Reveal", "round 2", "Reveal", "round 3", "Reveal"]


@pytest.mark.parametrize("words", ["method=local", "method.average=median", "privacy.masks=false"])
def test_a_labs_own_reply_is_sent_only_if_it_allows_that(words):
    with pytest.raises(Refusal, match="share_replies = true"):
        federate(words, labs=2)
    assert federate(words, labs=2, own={lab: {"share_replies": True} for lab in (0, 1)})[0]


def test_a_lab_is_never_left_alone_in_a_sum():
    rounds, events = federate(labs=2, own={1: {"samples": 10}})
    assert [scores.labs for scores in rounds] == [[0, 1], [0, 1], []]
    assert "too few labs" in events[2].text
    with pytest.raises(FederationError, match="quorum is not met"):
        federate(labs=2, before=losing(lab1="round 2"))
    with pytest.raises(Refusal, match="fewer than 4 labs"):
        federate(labs=3, own={0: {"min_labs": 4}})


def interrupted_in_round_2(order):
    seen = []

    def before(stage, lab):
        seen.append(stage)
        if "round 2" in seen and (stage, lab) == ("Reveal", 4):
            raise Interrupted

    with pytest.raises(Interrupted):
        federate(order=order, before=before)


def test_an_interrupted_round_is_summed_again_only_over_the_same_labs():
    order = order_of("clients=5")
    interrupted_in_round_2(order)
    with pytest.raises(FederationError, match="goes on only with all of them"):
        federate(order=order, labs=4)
    np.testing.assert_array_equal(federate(order=order)[0][-1].theta, federate()[0][-1].theta)


def test_a_server_that_asks_twice_is_refused(monkeypatch):
    order = order_of("clients=5")
    interrupted_in_round_2(order)
    with monkeypatch.context() as patch:
        # As for a server that takes no notice of the labs to which a step is bound.
        patch.setattr("qsd_flower.federation.guard.Standing", lambda *told: Standing(*told[:3], []))
        with pytest.raises(Refusal, match="would show the difference"):
            federate(order=order, labs=4)
    Path(order.checkpoint, "state").unlink()
    with pytest.raises(Refusal, match="asks twice"):
        federate(order=order)


def test_pinned_labs_take_only_each_other(capsys):
    prints = []
    for lab in range(3):
        (bundle := Path(f"lab-{lab}")).mkdir()
        (bundle / "node.toml").write_text(f"partition-id = {lab}")
        with pytest.raises(SystemExit, match="0"):
            main(["deploy", "fingerprint", str(bundle)])
        prints.append(capsys.readouterr().out.strip())
    own = {lab: {"mask_key": f"lab-{lab}/mask.key", "peers": prints} for lab in range(3)}
    assert federate(labs=3, own=own)[0][-1].labs == [0, 1, 2]
    with pytest.raises(Refusal, match=r"lab-2, .* not among this lab's peers"):
        federate(labs=3, own=own | {2: {}})
    with pytest.raises(InputError, match="32 hexadecimal digits"):
        make_policy({"partition-id": 0, "peers": prints[0][:-1]})


def ledger(lab):
    lines = Path(f"state-{lab}/ledger.jsonl").read_text().splitlines()
    return [json.loads(line)["epsilon"] for line in lines]


def test_masked_labs_that_keep_their_memory_reach_the_same_personal_sums(monkeypatch):
    spreads, aggregate = [], Personal.aggregate

    def noting(*arguments):
        state = aggregate(*arguments)
        spreads.append(np.append(state["mean"], state["spread"]))
        return state

    monkeypatch.setattr(Personal, "aggregate", noting)
    federate("method=personal")
    federate(
        "method=personal",
        "privacy.masks=false",
        own={lab: {"share_replies": True} for lab in range(5)},
    )
    masked, plain = np.split(np.array(spreads), 2)
    assert masked[-1].any()
    np.testing.assert_array_equal(masked, plain)


def test_a_lab_keeps_its_budget_over_runs():
    own = {0: {"epsilon": 2.5}}
    with pytest.raises(Refusal, match="demands differential privacy"):
        federate("method=tomography", own=own)
    order = order_of("clients=5", *PRIVATE)
    interrupted_in_round_2(order)
    federate(order=order, own=own)
    assert ledger(0) == [1]
    federate(*PRIVATE, own=own)
    with pytest.raises(Refusal, match=r"has 0\.5 left of its 2\.5, and is asked for 1"):
        federate(*PRIVATE, own=own)
    assert ledger(0) == ledger(1) == [1, 1]


def test_noise_on_a_labs_own_data_is_not_from_the_seed():
    first, second = (federate(*PRIVATE)[0][-1].theta for _ in range(2))
    assert (first != second).any()


def test_simulated_noise_is_the_same_with_masks_and_in_one_process(run):
    simulated = {lab: {"sigma": None} for lab in range(5)}
    rounds, _ = federate(*PRIVATE, own=simulated)
    together = run(*PRIVATE, clients=5, samples=15, repeats=4).rounds
    np.testing.assert_array_equal(together.theta[together["round"] == 3], rounds[-1].theta)


def test_too_little_noise_is_never_opened():
    with pytest.raises(FederationError, match="need 5 labs in a sum, and there are 4"):
        federate(*PRIVATE, "privacy.honest=1", before=losing(lab1="round 2"))
    with pytest.raises(FederationError, match="need 6 labs in a sum, and there are 5"):
        federate(*PRIVATE, own={0: {"colluders": 3}})


def test_keys_made_for_simulated_data_do_not_serve_for_real_data():
    simulated, real = (order_of(f"device={name}").protocol for name in ("numpy", "files"))
    grid = InProcessGrid(labs_app(), [{"partition-id": 0}])

    def greet(protocol):
        told = {"run": b"one", "protocol": pack(protocol), "masks": pack(Hello())}
        message = Message(RecordDict({"config": ConfigRecord(told)}), 2, "query.masks")
        grid.send_and_receive([message])

    greet(simulated)
    with pytest.raises(Refusal, match="changed the run's device"):
        greet(real)


@pytest.mark.parametrize("method", ["scaffold", "tomography", "balanced"])
def test_a_lab_forgets_a_reply_that_did_not_count(method):
    def losing_one_reply(order, nodes):
        class Grid(InProcessGrid):
            def pull_messages(self, message_ids):
                replies, lost = super().pull_messages(message_ids), ("2", 3)
                return [
                    Message(Error(0, "lost"), metadata=one.metadata)
                    if (one.metadata.group_id, one.metadata.src_node_id) == lost
                    else one
                    for one in replies
                ]

        serve(order, Grid(labs_app(), nodes), (events := []).append)
        return [event.theta for event in events if isinstance(event, Scores)]

    nodes = [{"partition-id": lab, "sigma": 4.0} for lab in range(3)]
    kept, held = (
        losing_one_reply(order_of(f"method={method}", "samples=25"), [own | more for own in nodes])
        for more in ({}, {"share_replies": True})
    )
    np.testing.assert_array_equal(kept, held)
