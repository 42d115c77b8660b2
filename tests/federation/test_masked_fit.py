"""A fit on a grid with one node for each lab, and all that its server receives."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

import qsd_flower
from qsd_flower.errors import FederationError, InputError, Refusal
from qsd_flower.federation.client_app import build_client_app
from qsd_flower.federation.fit_messages import REQUEST, ROW, AddCounts, Review
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.inprocess import InProcess
from qsd_flower.federation.messages import ARRAYS, CONFIG, MASKS, Introduction
from qsd_flower.federation.wire import from_record, pack, unpack
from qsd_flower.inference.readers.labs import load_counts
from qsd_flower.quantum.measurement import read_measurement
from qsd_flower.reporting.fit_text import fit_rows

BLOCH = {"a": (0.1, 0.5, 0.7), "b": (0.7, -0.4, 0.1)}
PRIVATE = ["privacy.epsilon=1", "labels=[a,b]"]


def bases(name, rng, bloch=BLOCH, shots=500):
    lines = ["label,basis,outcome,count"]
    for label, vector in bloch.items():
        for basis, mean in zip("XYZ", vector, strict=True):
            ups = rng.binomial(shots, (1 + mean) / 2)
            lines += [f"{label},{basis},0,{ups}", f"{label},{basis},1,{shots - ups}"]
    Path(name).write_text("\n".join(lines))
    return name


def photons(name, rng, accidentals=17.3):
    lines = ["label,projector,accidentals,count"]
    for label, vector in BLOCH.items():
        means = [400 * (1 + sign * mean) + accidentals for mean in vector for sign in (1, -1)]
        counts = zip("DARLHV", rng.poisson(means), strict=True)
        lines += [f"{label},{letter},{accidentals},{count}" for letter, count in counts]
    Path(name).write_text("\n".join(lines))
    return name


class Federation:
    """`fit` runs as on a running federation, whose labs have these `files` and `policies`."""

    def __init__(self, monkeypatch, files, policies=()):
        self.sent, self.received = sent, received = [], []
        self.tamper = lambda message: None
        self.nodes = [
            {"partition-id": lab, "counts": file, "state": f"state{lab}", "mask_key": f"{lab}.key"}
            | dict(policies).get(lab, {})
            for lab, file in enumerate(files)
        ]
        self.monkeypatch, outer = monkeypatch, self

        class Grid(InProcessGrid):
            def push_messages(self, messages):
                sent.extend(messages := list(messages))
                list(map(outer.tamper, messages))
                return super().push_messages(messages)

            def pull_messages(self, message_ids):
                received.extend(replies := super().pull_messages(message_ids))
                return replies

        self.grid = Grid

    def fit(self, *words, **settings):
        with self.monkeypatch.context() as patch:
            patch.setattr(InProcess, "shares_memory", False)
            patch.setattr(InProcess, "address", "here", raising=False)
            patch.setattr(
                InProcess, "make_grid", lambda *_: self.grid(build_client_app(), self.nodes)
            )
            return qsd_flower.fit(overrides=words, clients=len(self.nodes), **settings)

    def arrays(self):
        records = (reply.content.array_records for reply in self.received)
        return [from_record(own[ARRAYS]) for own in records if ARRAYS in own]

    def told(self, key, kind):
        configs = (reply.content.config_records.get(CONFIG, {}) for reply in self.received)
        return [unpack(own[key], kind) for own in configs if key in own]


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("qsd_flower.api.fit.report", lambda folder: None)


@pytest.fixture
def files(rng):
    return [bases(f"{lab}.csv", rng) for lab in range(3)]


def row_at(lab):
    (path,) = Path(f"state{lab}", "fits").iterdir()
    return json.loads(path.read_text())


def povm_at(lab):
    (folder,) = Path(f"state{lab}", "personal").iterdir()
    return read_measurement(folder / "measurement.json").povm


def test_masked_sums_give_the_fit_of_the_files_and_rows_stay_at_labs(monkeypatch, files, rng):
    files += [photons(f"p{lab}.csv", rng, 17.3 + lab) for lab in range(3)]
    labs, priors = (
        Federation(monkeypatch, files, {1: {"share_replies": True}}),
        {"a": 0.6, "b": 0.4},
    )
    there, local = labs.fit(priors=priors).summary, qsd_flower.fit(files, priors=priors)
    here = local.summary
    for key in ("success_probability", "ci95", "in_sample_optimum", "confusion", "shots"):
        np.testing.assert_allclose(there[key], here[key], atol=1e-6)
    for lab, row in enumerate(here["labs"]):
        for key in ("shots", "alone", "joined", "gain", "personal", "shrinkage"):
            assert row_at(lab)[key] == pytest.approx(row[key], abs=1e-6)
        np.testing.assert_allclose(povm_at(lab), local.personal[row["name"]].povm, atol=1e-5)
        assert row_at(lab)["disagreement"] == pytest.approx(row["disagreement"], abs=1e-3)
    assert there["labs"] == [row_at(1)]
    assert [bool(row) for row in labs.told(ROW, dict | None)] == [lab == 1 for lab in range(6)]
    assert "5 of 6 labs keep" in dict(fit_rows(there))["Table of labs"]

    assert [list(own) for own in labs.arrays()] == [[MASKS]] * 6
    bits = np.unpackbits(np.concatenate([own[MASKS] for own in labs.arrays()]).view(np.uint8))
    assert bits.mean() == pytest.approx(0.5, abs=0.04)
    accidentals = [
        own.outline.apparatus.background for own in labs.told("introduction", Introduction)
    ]
    assert not np.any(accidentals[3:])


def test_a_lab_with_its_own_apparatus_must_share_before_any_counts_move(monkeypatch, files, rng):
    files.append(photons("p.csv", rng))
    labs = Federation(monkeypatch, files)
    with pytest.raises(InputError, match=r"lab-3: no other lab has its app.*share_replies = true"):
        labs.fit()
    assert not labs.arrays()
    assert list(Federation(monkeypatch, files, {3: {"share_replies": True}}).fit().labs.index) == [
        "lab-3"
    ]


def test_one_of_two_labs_gets_the_sum_only_if_the_other_shares(monkeypatch, files, caplog):
    labs = Federation(monkeypatch, files[:2], {0: {"share_replies": True}})
    priors = {"a": 0.7, "b": 0.3}
    assert labs.fit(priors=priors).labs.empty
    alone = qsd_flower.fit(files[0], priors=priors).measurement
    np.testing.assert_allclose(povm_at(0), alone.povm, atol=1e-6)
    assert "fitted to its counts alone" in caplog.text
    reviews = [own for own in labs.sent if own.metadata.message_type.endswith(ROW)]
    sums = [unpack(own.content[CONFIG][REQUEST], Review).sums for own in reviews]
    assert list(map(len, sums)) == [0, 1]
    assert row_at(1)["shots"] == 3000 and not Path("state0/fits").exists()


def test_a_lab_finds_that_it_disagrees_or_that_its_counts_are_impossible(monkeypatch, files, rng):
    bases(files[2], rng, BLOCH | {"a": (0.1, -0.5, 0.7)})
    Federation(monkeypatch, files).fit()
    assert row_at(2)["disagreement"]["flagged"]
    bases(files[2], rng, BLOCH | {"a": (-0.95, -0.95, -0.95)})
    with pytest.raises(Refusal, match="no quantum states give this lab's counts"):
        Federation(monkeypatch, files).fit()


def test_a_label_that_one_lab_holds_is_named(monkeypatch, files, rng, caplog):
    bases(files[2], rng, BLOCH | {"c": (0, 0, -1)})
    Federation(monkeypatch, files).fit()
    assert "only lab-2 adds counts of 'c'" in caplog.text


def test_the_same_counts_join_no_second_group(monkeypatch, files):
    Federation(monkeypatch, files).fit()
    with pytest.raises((Refusal, FederationError), match="would show the difference"):
        Federation(monkeypatch, files[:2]).fit()


def test_two_fits_side_by_side_open_only_one_group(monkeypatch, files):
    def fit_fewer_before_the_sum_is_opened(message):
        if message.metadata.message_type == "query.masks" and any(
            "masks" in reply.content.get("arrays", {}) for reply in first.received
        ):
            first.tamper = lambda message: None
            Federation(monkeypatch, files[:2]).fit()

    first = Federation(monkeypatch, files)
    first.tamper = fit_fewer_before_the_sum_is_opened
    with pytest.raises(Refusal, match="would show the difference"):
        first.fit()


def test_a_private_fit_shows_only_noisy_sums_and_charges_the_ledger(monkeypatch, files, rng):
    bases(files[0], rng, {"a": BLOCH["a"], "secret": (0, 0, 1)})
    labs = Federation(monkeypatch, files, {0: {"epsilon": 1.5}, 1: {"sample_shots": 3}})
    summary = labs.fit(*PRIVATE).summary
    assert (summary["privacy"]["epsilon"], summary["sample_shots"], summary["labs"]) == (1, 3, [])
    assert "ε = 1" in dict(fit_rows(summary))["Privacy"]
    assert summary["success_probability"] == pytest.approx(0.5 + 1.53**0.5 / 4, abs=0.06)
    assert len({pack(own.outline) for own in labs.told("introduction", Introduction)}) == 1
    assert [list(own) for own in labs.arrays()] == [[MASKS]] * 3 and not labs.told(ROW, object)
    with pytest.raises(Refusal, match=r"has 0\.5 left"):
        labs.fit(*PRIVATE)
    with pytest.raises(Refusal, match="demands differential privacy"):
        labs.fit()


def test_a_lab_refuses_noise_for_fewer_shots_than_its_sample_has(monkeypatch, files):
    def lower(message):
        if REQUEST in (config := message.content[CONFIG]):
            asked, replace = unpack(config[REQUEST], AddCounts), msgspec.structs.replace
            config[REQUEST] = pack(replace(asked, terms=replace(asked.terms, shots=1)))

    labs = Federation(monkeypatch, files, {0: {"sample_shots": 5}})
    labs.tamper = lower
    with pytest.raises(Refusal, match="has 5 shots"):
        labs.fit(*PRIVATE)


def test_with_no_masks_each_lab_must_share_and_adds_all_the_noise(monkeypatch, files):
    with pytest.raises(InputError, match=r"privacy\.masks is false.*share_replies"):
        Federation(monkeypatch, files).fit(*PRIVATE, "privacy.masks=false")
    labs = Federation(monkeypatch, files, {lab: {"share_replies": True} for lab in range(3)})
    labs.fit(*PRIVATE, "privacy.masks=false")
    tables = zip(labs.arrays(), map(load_counts, files), strict=True)
    assert 1.5 < np.std([own["counts"].sum(axis=0) - lab.table for own, lab in tables]) < 9


def test_an_objective_and_its_order_reach_the_labs(monkeypatch, files, rng):
    files += [photons(f"p{lab}.csv", rng) for lab in range(3)]
    words, labs = ["objective=neyman_pearson", "labels=[b,a]"], Federation(monkeypatch, files)
    there, here = labs.fit(*words), qsd_flower.fit(files, overrides=words)
    assert there.summary["labels"] == ["b", "a"]
    assert there.value_ci95 == pytest.approx(here.value_ci95, abs=1e-5)
    for key in ("alone", "joined"):
        assert row_at(4)[key] == pytest.approx(here.summary["labs"][4][key], abs=1e-4)


def test_a_private_fit_keeps_its_limit_and_its_order(monkeypatch, files):
    labs = Federation(monkeypatch, files)
    fit = labs.fit("objective=neyman_pearson", "objective.limit=0.2", PRIVATE[0], "labels=[b,a]")
    assert fit.limit["holds"]
    (zero, one), (x, y, z) = fit.measurement.povm[1], BLOCH["b"]
    false_alarms = (zero[0] * (1 + z) + one[1] * (1 - z)) / 2 + one[0] * (x - 1j * y)
    assert 0.05 < false_alarms.real < 0.25
