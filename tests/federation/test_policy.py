"""What a server can and cannot do to a lab."""

import gc
import json
import sys
import types
from pathlib import Path

import msgspec
import numpy as np
import pytest
from federating import federate, labs_app, order_of

from qsd_flower import InputError
from qsd_flower.devices.born import NumpyDevice
from qsd_flower.devices.device import Device
from qsd_flower.errors import Refusal
from qsd_flower.federation.client import LabClient
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.messages import Briefing, briefing_for
from qsd_flower.federation.node import guarded_app
from qsd_flower.federation.policy_file import make_policy, read_policy
from qsd_flower.federation.training import train
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.learning.methods.fedavg import AngleAveraging
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.noise import Source
from qsd_flower.simulation.world import Population, Preparation, World

FIXTURES = Path(__file__).parents[1] / "fixtures/version_1"
calls = []


class Recorder(Device):
    def measure(self, circuit, labels, angles, rng):
        calls.append((labels, angles))
        return np.zeros(len(labels), int)


class Modest(AngleAveraging):
    def most_shots(self, task):
        return 1


class Nosy(AngleAveraging):
    def train(self, task, batch, received):
        calls.append(reachable([self, task, batch, received]))
        return super().train(task, batch, received)


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    module = types.ModuleType("bench")
    vars(module).update(Recorder=Recorder, Modest=Modest, Nosy=Nosy)
    monkeypatch.setitem(sys.modules, "bench", module)
    for kind in (Recorder, Modest, Nosy):
        monkeypatch.setattr(kind, "__module__", "bench")
    calls.clear()


def reachable(roots):
    """Every object that attributes, containers and closures lead to."""
    found, queue = {}, list(roots)
    while queue:
        one = queue.pop()
        if id(one) not in found and not isinstance(one, type | types.ModuleType):
            found[id(one)] = one
            is_function = isinstance(one, types.FunctionType)
            queue += (one.__closure__ or ()) if is_function else gc.get_referents(one)
    return list(found.values())


def lab(order, **own):
    return LabClient(order.protocol, make_policy({"partition-id": 0, **own}))


def first_round(client, order):
    config = {"names": ["theta"], "briefing": pack(briefing_for("states", order.world))}
    return client.fit([np.ones((1, 4, 1), np.float32)], config | {"server-round": 2})


def test_a_learner_cannot_reach_the_truth(run):
    run("method._target_=bench.Nosy", samples=5, clients=1)
    secrets = (Device, Source, Ensemble, World, Population, Preparation)
    assert not [one for one in calls[0] if isinstance(one, secrets)]
    assert any(isinstance(one, np.ndarray) for one in calls[0])
    device = NumpyDevice().with_source(Source(np.eye(2)))
    assert any(isinstance(one, Source) for one in reachable([device.measure]))


def test_a_real_labs_messages_hold_no_state_prior_noise_or_seed():
    heard = {}

    def listen(message, context, call_next):
        config = message.content["config"].values()
        said = b"".join(v if isinstance(v, bytes) else str(v).encode() for v in config)
        heard[context.node_id] = heard.get(context.node_id, b"") + said
        return call_next(message, context)

    words = "problem=two_states problem.priors=[0.31,0.69] noise.p=0.123 seed=987654321987"
    order = order_of(*words.split(), "clients=2")
    nodes = [{"partition-id": 0}, {"partition-id": 1, "device._target_": "bench.Recorder"}]
    rounds, _ = federate(order=order, nodes=nodes, app=labs_app(mods=[listen]))
    simulated, real = heard.values()
    state = order.world.preparation.states[1].tobytes()
    for secret in (state, pack(0.31), pack(0.123), pack(987654321987)):
        assert (secret in simulated, secret in real) == (True, False)
    assert (rounds[-1].labs, rounds[-1].shot_noise_bound) == ([0, 1], None)


def test_a_real_lab_draws_its_labels_from_its_own_entropy_unless_it_sets_a_seed():
    def labels(**own):
        order = order_of("method.gradient=two_shot", "sync_every=50", "samples=100")
        calls.clear()
        first_round(lab(order, **{"device._target_": "bench.Recorder"}, **own), order)
        return np.concatenate([labels for labels, _ in calls])

    assert (labels() != labels()).any()
    assert (labels(seed=4) == labels(seed=4)).all()


@pytest.mark.parametrize("field", ["device", "method", "channel"])
def test_a_lab_imports_only_our_components_and_those_it_lists(field, monkeypatch):
    Path("calibrate.py").write_text("open('ran', 'w').close()\n")
    monkeypatch.syspath_prepend(".")
    order = order_of()
    if field == "channel":
        order.world.preparation.noise = {"p": 0.1, "channels": {"p": "calibrate.D"}}
    else:
        order.protocol = unpack(pack(order.protocol), type(order.protocol))
        getattr(order.protocol, field)["_target_"] = "calibrate.D"
    with pytest.raises(Refusal, match=r"calibrate\.D is not among the components"):
        first_round(lab(order), order)
    assert not Path("ran").exists()
    with pytest.raises(InputError, match="cannot import"):
        first_round(lab(order, components=["calibrate"]), order)
    assert Path("ran").exists()
    del sys.modules["calibrate"]


@pytest.mark.parametrize(
    "target", ["qsd_flower.__main__.X", "qsd_flower.cli.main:main", "os.mkdir"]
)
def test_our_own_modules_are_no_back_door(target):
    order = order_of()
    order.protocol.device["_target_"] = target
    with pytest.raises(Refusal):
        lab(order)


def test_states_and_circuits_travel_as_numbers_so_none_can_name_a_file():
    Path("plus.qasm").write_text('OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];\nh q[0];\n')
    states = [{"name": "A", "label": "0"}, {"name": "B", "qasm": "plus.qasm"}]
    Path("states.json").write_text(json.dumps({"states": states}))
    order = order_of("problem.file=states.json")
    Path("plus.qasm").unlink()
    assert len(federate(order=order)[0]) == 3
    told = {"preparation": {"states": states, "noise": {}, "clients": 3}}
    with pytest.raises(msgspec.ValidationError):
        unpack(pack(told), Briefing)


@pytest.mark.parametrize("words", ["method.shots=1000", "repeats=20000", "method.shots=13"])
def test_a_cap_on_samples_caps_the_shots(words):
    with pytest.raises(Refusal, match=r"node\.toml allows 750"):
        lab(order_of(words), samples=5)
    assert lab(order_of("repeats=50"), samples=5).policy.most_shots == 750


def test_the_cap_holds_when_a_method_understates_or_a_round_is_asked_again():
    def ask_again(message, context, call_next):
        while True:
            call_next(message, context)

    own = {"partition-id": 0, "device._target_": "bench.Recorder", "shots": 100}
    own["share_replies"] = True
    for words, mods in [
        ("method._target_=bench.Modest samples=25", []),
        ("samples=5", [ask_again]),
    ]:
        calls.clear()
        with pytest.raises(Refusal, match="used up the shots"):
            nodes, app = [own | {"components": "bench"}], labs_app(mods=mods)
            federate("clients=1", "method.gradient=two_shot", *words.split(), nodes=nodes, app=app)
        assert sum(len(labels) for labels, _ in calls) == 96


def test_a_lab_refuses_what_would_not_fit_in_its_memory():
    order = order_of("clients=1")
    order.protocol = msgspec.structs.replace(order.protocol, repeats=10**8)
    with pytest.raises(Refusal, match="MB at a lab, and this one allows 2,000"):
        lab(order)
    exact = order_of("samples=1000000", "sync_every=100", "class_ratio=0.5")
    with pytest.raises(Refusal, match="allows 5;"):
        first_round(lab(exact, memory_mb=5), exact)


def test_a_labs_sigma_is_not_overridden_by_class_ratio():
    order = order_of("class_ratio=1")
    policy = make_policy({"partition-id": 0, "sigma": 0.5})
    own = policy.population(order.protocol, order.world.population)
    assert (own.sigma, own.class_ratio) == (0.5, None)


@pytest.mark.parametrize("own", [{"samples": 15}, {"device._target_": "bench.Recorder", "seed": 0}])
def test_no_fault_is_injected_at_a_lab_with_its_own_data_or_device(own):
    nodes = [{"partition-id": 0, **own}, {"partition-id": 1}, {"partition-id": 2}]
    sound, _ = federate(nodes=nodes)
    faulty, notices = federate("faults.labs=1", "faults.kind=miscalibrated", nodes=nodes)
    np.testing.assert_array_equal(sound[-1].theta, faulty[-1].theta)
    assert "faults are not simulated at lab-0" in notices


def test_a_labs_own_config_wins():
    own = {"partition-id": 1, "samples": 7, "device": "aer", "noise.p": 0.2}
    rounds, _ = federate(nodes=[{"partition-id": 0}, own, {"partition-id": 2}])
    assert [event.labs for event in rounds] == [[0, 1, 2], [0, 1, 2], [0, 2]]
    assert rounds[-1].shot_noise_bound is None
    states = [{"name": "A", "ket": [0, 1]}, {"name": "B", "ket": [1, 0]}]
    Path("own.json").write_text(json.dumps({"states": states}))
    order, policy = order_of(), make_policy(own | {"problem.file": "own.json"})
    assert policy.make_device(order.protocol).name == "aer"
    source = policy.preparation(order.protocol, order.world.preparation).sources[1]
    np.testing.assert_allclose(source.states[0], np.diag([0.4 / 3, 1 - 0.4 / 3]))


@pytest.mark.parametrize(
    ("own", "told"),
    [({"shots": 5}, "allows 5"), ({"problem.file": "secret.json"}, "in the lab's own log")],
)
def test_the_server_hears_a_refusal_but_no_other_error(own, told):
    logged = []
    app = guarded_app(make_policy({"partition-id": 0, **own}), logged.append)
    with pytest.raises(Exception, match=told) as caught:
        federate("clients=1", app=app)
    assert "secret" not in str(caught.value)
    assert logged


CLEAN = 'partition-id = 1\nsamples = 80\nnoise.p = 0.1\ndevice.name = "numpy"\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'Partition_ID = 1\n\nSAMPLES = "80"\ndevice = "numpy"\n[Noise]\nP = 0.1',
    ],
)
def test_node_toml_reads_the_same_however_it_was_saved(text):
    Path("clean.toml").write_text(CLEAN)
    Path("node.toml").write_bytes(text.encode())
    assert read_policy(Path("node.toml")) == read_policy(Path("clean.toml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "sampels = 3", "unknown key 'sampels'"),
        (CLEAN + "Samples = 3", "Samples is given twice"),
        (CLEAN + "shots = -1", "shots: expected int >= 1"),
        ("samples = 3", "say which lab this is"),
        (CLEAN + "counts = “a.csv”", "line 5"),
        ("partition-id = 1\n[noise]\np = 0.1\nsamples = 5", "samples belongs above"),
        ('partition-id = 1\n[device]\nname = "numpy"\nshots = 5', "shots belongs above"),
    ],
)
def test_a_bad_node_toml_names_its_fault(text, message):
    Path("node.toml").write_text(text)
    with pytest.raises(InputError, match=f"node.toml: .*{message}"):
        read_policy(Path("node.toml"))


def test_a_version_1_node_toml_still_serves():
    own = read_policy(FIXTURES / "node.toml")
    assert (own.partition_id, own.samples, own.noise) == (1, 12, {"p": 0.1})
    order = order_of()
    assert first_round(LabClient(order.protocol, own), order)[1] == 5


def test_a_lab_on_a_queue_refuses_hundreds_of_jobs_unless_it_set_a_limit(caplog):
    order = order_of("samples=100")
    with pytest.raises(Refusal, match="1,200 shots in 200 jobs"):
        lab(order, device="files")
    lab(order, device="files", shots=1200)
    assert "planned: up to 1,200 shots" in caplog.text


def test_a_simulator_with_its_own_noise_is_not_scored_on_the_servers_states():
    order = order_of("clients=1", "method=tomography", "sigma=0", "samples=400", "sync_every=200")
    grid = InProcessGrid(labs_app(), [{"partition-id": 0, "noise.p": 0.375, "share_replies": True}])
    result = train(order, grid, lambda _: None)
    assert result.measured.success.mean() == pytest.approx(0.5 + 2**0.5 / 8, abs=0.025)
