"""Queued backends. Of IBM's library only the HTTP client and the account are stood in for."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel, QuantumProgramResultModel
from qiskit.providers import JobStatus
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime import Batch, QiskitRuntimeService, Session
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

from qsd_flower import QsdError
from qsd_flower.devices import jobs, queues
from qsd_flower.devices.backend import GivenBackends
from qsd_flower.devices.journal import Journal
from qsd_flower.devices.request import Request
from qsd_flower.quantum.ansatz import OneQubit
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.noise import Source

RY = OneQubit(["ry"]).circuit(1, 2)
SHOTS = np.array([7, 12, 5, 9])
EXPECTED = np.repeat([0, 1, 1, 0], SHOTS).tolist()
JOB = {"method": "tomography", "clients": 2, "samples": 60, "sync_every": 30, "repeats": 1}


@dataclass
class Entry:
    id: str
    params: ParamsModel
    tags: list
    session: str | None
    fate: str
    polls: int = 0

    @property
    def shots(self):
        program = quantum_program_from_2_0(self.params)[0]
        return program.shots * sum(len(item.circuit_arguments) for item in program.items)


class Cloud:
    """Job n meets `fates[n]`, once it has been `slow` to start. It outlives any service object."""

    _instance = "instance"

    def __init__(self, *fates, slow=0):
        self.fates, self.slow, self.entries, self.sessions = list(fates), slow, [], []
        self.snapshot, self.outages = FakeManilaV2(), 0

    @property
    def paid(self):
        return sum(each.shots for each in self.entries if each.fate not in ("FAILED", "CANCELLED"))

    def connect(self):
        """A real `IBMBackend` of a real service, as a new process would make them."""
        service = object.__new__(QiskitRuntimeService)
        vars(service).update(
            _channel="ibm_quantum_platform",
            _active_api_client=self,
            _api_clients={self._instance: self},
            _backend_configs={},
            _backend_instance_groups=[],
            _backends_info_per_instance={},
        )
        backend = service._create_backend_obj("ibmq_manila", self._instance, False)
        service.backends = lambda *_, **__: [backend]  # the account's list
        return backend

    def backend_configuration(self, *_, **__):
        return self.snapshot._load_json(self.snapshot.conf_filename)

    def backend_properties(self, *_, **__):
        return self.snapshot._load_json(self.snapshot.props_filename)

    def backend_status(self, name):
        status = {"operational": True, "pending_jobs": 0, "status_msg": "active"}
        return status | {"backend_name": name, "backend_version": "1"}

    def cloud_usage(self):
        return {}

    def create_session(self, backend, instance, max_time, mode):
        self.sessions.append(f"{mode}-{len(self.sessions)}")
        return {"id": self.sessions[-1]}

    def close_session(self, session):
        self.sessions.remove(session)

    def program_run(self, backend_name, params, job_tags, session_id, **_):
        fate = self.fates.pop(0) if self.fates else "COMPLETED"
        if fate == "refused":
            raise RequestsApiError("try later", 503)
        params = ParamsModel.model_validate_json(json.dumps(params))
        self.entries.append(Entry(f"job-{len(self.entries)}", params, job_tags, session_id, fate))
        if fate == "reply lost":
            raise RequestsApiError("connection reset")
        if fate == "killed while sending":
            raise KeyboardInterrupt
        return {"id": self.entries[-1].id, "backend": backend_name}

    def job_get(self, job_id, **_):
        entry = self._entry(job_id)
        entry.polls += 1
        if entry.fate == "killed while waiting":
            entry.fate = "COMPLETED"
            raise KeyboardInterrupt
        if self.outages:
            self.outages -= 1
            raise RequestsApiError("no route")
        status = entry.fate if entry.fate.isupper() else "COMPLETED"
        state = {"status": "QUEUED" if entry.polls <= self.slow else status}
        return self._record(entry) | {"state": state}

    def jobs_get(self, job_tags, **_):
        found = [self._record(each) for each in self.entries if set(job_tags) <= set(each.tags)]
        return {"jobs": found, "count": len(found)}

    def job_results(self, job_id):
        entry = self._entry(job_id)
        if entry.fate == "FAILED":
            return "the fridge is warm"
        program, sent = quantum_program_from_2_0(entry.params)[0], entry.params.quantum_program
        data = [
            {"results": {"c": self._bits(item, program.shots)}, "metadata": {}}
            for item in program.items
        ]
        return QuantumProgramResultModel(
            data=data,
            metadata={"chunk_timing": []},
            passthrough_data=sent.passthrough_data,
            semantic_role=sent.semantic_role,
        ).model_dump_json()

    def _bits(self, item, shots):
        """For circuits that measure one qubit. The same job gives the same shots."""
        circuit = item.circuit
        (qubit,) = (circuit.find_bit(step.qubits[0]).index for step in circuit if step.clbits)
        gates = circuit.remove_final_measurements(inplace=False)
        rows, places = np.unique(item.circuit_arguments, axis=0, return_inverse=True)
        ones = [Statevector(gates.assign_parameters(row)).probabilities([qubit])[1] for row in rows]
        draws = np.random.default_rng(places.tolist()).random((places.size, shots, 1))
        return CompressedTensorModel.from_numpy(draws < np.take(ones, places).reshape(-1, 1, 1))

    def _entry(self, job_id):
        for entry in self.entries:
            if entry.id == job_id:
                return entry
        raise RequestsApiError("not found", 404)

    def _record(self, entry):
        return {"id": entry.id, "program": {"id": "executor"}, "session_id": entry.session}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(jobs, "PAUSE_SECONDS", 0)


@pytest.fixture
def take(tmp_path):
    """The same request each time, made by a new device as after a restart."""

    def call(backend, circuit=RY):
        states = np.array([np.diag([1, 0]), np.diag([0, 1])], complex)
        device = GivenBackends().use(backend).with_source(Source(states, ()))
        device.open(0)
        angles = np.array([[0], [0], [np.pi], [np.pi]])[:, : circuit.parameters]
        labels, rng = np.array([0, 1, 0, 1]), np.random.default_rng(0)
        request = Request(circuit, labels, angles, SHOTS, rng, journal=Journal(tmp_path))
        return device.take(request).tolist()

    return call


def test_unequal_shots_are_one_job(take):
    cloud = Cloud()
    assert take(cloud.connect()) == EXPECTED
    assert [entry.shots for entry in cloud.entries] == [SHOTS.sum()]
    assert GivenBackends().use(cloud.connect()).jobs_per_request == 1


def test_a_fixed_circuit_is_sent_once_for_each_state(take):
    cloud, flip = Cloud(), Circuit(1, 1, (Gate("ry", (0,), angle=np.pi),), (0,), (0, 1))
    assert take(cloud.connect(), flip) == np.repeat([1, 0, 1, 0], SHOTS).tolist()
    assert [len(entry.params.quantum_program.items) for entry in cloud.entries] == [2]
    assert cloud.paid == SHOTS.sum()


def test_a_request_is_split_at_the_limit_on_executions(take, monkeypatch):
    monkeypatch.setattr(queues, "IBM_EXECUTIONS", 20)
    cloud = Cloud()
    assert take(cloud.connect()) == EXPECTED
    assert (len(cloud.entries), cloud.paid) == (2, SHOTS.sum())
    assert max(entry.shots for entry in cloud.entries) <= 20


@pytest.mark.parametrize("fate", ["killed while sending", "killed while waiting"])
def test_a_restart_collects_the_job(take, fate):
    cloud = Cloud(fate)
    with pytest.raises(KeyboardInterrupt):
        take(cloud.connect())
    assert take(cloud.connect()) == EXPECTED
    assert len(cloud.entries) == 1


@pytest.mark.parametrize("fate", ["reply lost", "refused", "FAILED"])
def test_a_mishap_costs_no_shot(take, fate):
    cloud = Cloud(fate)
    assert take(cloud.connect()) == EXPECTED
    assert cloud.paid == SHOTS.sum()


@pytest.mark.parametrize(
    ("fates", "message"),
    [
        (["FAILED"] * 3, "(?s)ibmq_manila failed 3 times: .*the fridge is warm"),
        (["refused"] * 3, "ibmq_manila did not take a job: .*try later"),
        (["CANCELLED"], "job job-0 on ibmq_manila was cancelled"),
    ],
)
def test_a_job_that_cannot_run_is_an_error_and_a_restart_tries_again(take, fates, message):
    cloud = Cloud(*fates)
    with pytest.raises(QsdError, match=message):
        take(cloud.connect())
    assert cloud.paid == 0
    assert take(cloud.connect()) == EXPECTED
    assert cloud.paid == SHOTS.sum()


def test_a_lost_connection_is_not_a_failed_job(take):
    cloud = Cloud()
    cloud.outages = 2 * jobs.RECONNECTIONS + 5
    with pytest.raises(QsdError, match="job job-0, which is left to be collected"):
        take(cloud.connect())
    assert take(cloud.connect()) == EXPECTED
    assert (len(cloud.entries), cloud.outages) == (1, 0)


def test_another_account_does_not_pay_again_unasked(take):
    with pytest.raises(KeyboardInterrupt):
        take(Cloud("killed while waiting").connect())
    other = Cloud()
    with pytest.raises(QsdError, match="does not know job job-0"):
        take(other.connect())
    assert not other.entries


def test_a_closed_batch_is_named(take):
    batch = Batch(Cloud().connect())
    batch.close()
    with pytest.raises(QsdError, match="session is closed"):
        take(batch)


def test_a_batch_on_a_snapshot_runs_locally(take):
    assert np.mean(np.equal(take(Batch(FakeManilaV2())), EXPECTED)) > 0.7


class Remote(BasicSimulator):
    """Runs by `backend.run`. Its first job fails, and the first wait for a sound one is killed."""

    def __init__(self):
        super().__init__()
        self.sent, self.paid, self.killed = [], 0, False

    def run(self, circuits, shots, **options):
        done, place = super().run(circuits, shots=shots, **options), len(self.sent)

        def result():
            if not place:
                raise RuntimeError("calibrating")
            if not self.killed:
                self.killed = True
                raise KeyboardInterrupt
            return done.result()

        status = JobStatus.DONE if place else JobStatus.ERROR
        job = SimpleNamespace(job_id=lambda: str(place), result=result, status=lambda: status)
        self.sent.append(job)
        self.paid += len(circuits) * shots if place else 0
        return job

    def retrieve_job(self, job_id):
        return self.sent[int(job_id)]


def test_another_providers_jobs_are_retried_and_retrieved(take):
    backend = Remote()
    with pytest.raises(KeyboardInterrupt):
        take(backend)
    assert take(backend) == EXPECTED
    assert (len(backend.sent), backend.paid) == (3, SHOTS.sum())


def counted(result):
    return result.shots + result.summary.get("test_shots", 0)


def test_each_lab_uses_its_own_batch_or_session(run):
    cloud = Cloud()
    result = run(device=[Batch(cloud.connect()), Session(cloud.connect())], **JOB)
    assert {entry.session for entry in cloud.entries} == {"batch-0", "dedicated-1"}
    assert cloud.paid == counted(result)


def test_a_slow_queue_that_fails_and_outlives_a_restart_is_paid_once(run, tmp_path):
    calm = Cloud()
    expected = run(device=calm.connect(), **JOB)
    cloud = Cloud("COMPLETED", "FAILED", "COMPLETED", "COMPLETED", "killed while waiting", slow=2)
    with pytest.raises(KeyboardInterrupt), Batch(cloud.connect()) as batch:
        run(device=batch, out=tmp_path / "out", **JOB)
    assert len(cloud.entries) == 5
    with Batch(cloud.connect()) as batch:
        result = run(device=batch, out=tmp_path / "out", **JOB)
    assert cloud.paid == counted(result) == calm.paid
    assert len(cloud.entries) == len(calm.entries) + 1
    np.testing.assert_array_equal(result.measurement.povm, expected.measurement.povm)
