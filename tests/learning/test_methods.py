"""Whole runs against figures from an independent simulation, and against the bound."""

import numpy as np
import pytest

METHODS = ["local", "fedavg", "balanced", "tomography"]
LARGER = {
    "problem=trine clients=10 samples=50 sync_every=10 sigma=4": (0.08, 0.6333),
    "problem=trine clients=50 samples=25 sync_every=5 sigma=1": (0.18, 0.6514),
    "problem=bell_pair clients=10 samples=125 sync_every=25 sigma=4": (0.05, 0.8344),
    "problem=bell_pair clients=50 samples=25 sync_every=5 sigma=1": (0.25, 0.8443),
}


@pytest.mark.parametrize(
    ("words", "mean", "sd"),
    [
        ("clients=1", 0.489, 0.32),
        ("method=local clients=1 noise.p=0.5", 0.779, 0.57),
        ("", 0.122, 0.23),
        ("method.gradient=two_shot", 0.216, 0.23),
        ("noise.p=0.5", 0.617, 0.7),
        ("noise.p=0.5 method.lr=0.3", 0.260, 0.22),
    ],
)
def test_the_papers_protocol(run, words, mean, sd):
    measured = run(*words.split(), repeats=5000).angular_distance.mean
    assert measured == pytest.approx(mean, abs=3.5 * sd * np.sqrt(1 / 5000 + 1 / 20_000))


@pytest.mark.parametrize(("method", "limit"), [("balanced", 1.35), ("tomography", 1.15)])
@pytest.mark.parametrize(("p", "bound"), [(0, 0.0185), (0.5, 0.0763)])
def test_near_the_bound_on_the_papers_problem(run, method, limit, p, bound):
    result = run(method=method, noise={"p": p}, repeats=5000)
    assert result.shots == 2000
    assert result.shot_noise_bound == pytest.approx(bound, rel=0.01)
    assert 0.95 < result.angular_distance.mean / bound < limit


@pytest.mark.parametrize(("method", "limit"), [("balanced", 1.5), ("tomography", 1.25)])
@pytest.mark.parametrize(
    "words",
    [
        "problem.angle=0.9 problem.priors=[0.3,0.7] clients=5",
        "problem.angle=2.7 problem.priors=[0.8,0.2] clients=30 noise.p=0.4",
        "problem.angle=-1.9 problem.priors=[0.6,0.4] noise.damping=0.3",
    ],
)
def test_near_the_bound_on_other_problems(run, method, limit, words):
    result = run("problem=two_states", *words.split(), method=method, repeats=2000)
    assert 0.9 < result.angular_distance.mean / result.shot_noise_bound < limit


@pytest.mark.parametrize("method", ["balanced", "tomography"])
def test_most_of_the_gain_is_the_declared_prior(run, method):
    assert 0.15 < run(method=method, prior="observed", repeats=1000).angular_distance.mean < 0.25


@pytest.mark.parametrize("words", LARGER)
def test_the_authors_larger_problems(run, words):
    lr, published = LARGER[words]

    def excess(*method):
        result = run(*words.split(), *method, repeats=200)
        return result.optimal_success - result.success_probability.mean, result

    _, fedavg = excess("method.gradient=two_shot", f"method.lr={lr}")
    assert fedavg.success_probability.mean == pytest.approx(published, abs=0.015)
    theirs = fedavg.optimal_success - published
    for method, factor in [
        (["method=balanced"], 2),
        (["method=tomography", "method.shots=24"], 10),
    ]:
        ours, result = excess(*method)
        assert (ours * factor < theirs, result.shots) == (True, fedavg.shots)
    assert excess("method=tomography", "method.shots=1")[0] < theirs


@pytest.mark.parametrize("kind", ["flipped_labels", "miscalibrated"])
def test_the_trimmed_mean_withstands_two_faulty_labs(run, kind):
    def distance(average, labs):
        faults = {"labs": labs, "kind": kind}
        return run(
            f"method.average={average}", sigma=0, faults=faults, repeats=3000
        ).angular_distance.mean

    assert distance("trimmed", 2) < 2 * distance("trimmed", 0)
    assert distance("mean", 2) > 2 * distance("mean", 0)


def test_server_momentum_speeds_up_a_noisy_run(run):
    plain, pushed = (run(f"method.momentum={m}", "noise.p=0.5", repeats=1000) for m in (0, 0.6))
    assert pushed.angular_distance.mean < 0.7 * plain.angular_distance.mean


@pytest.mark.parametrize("words", ["method.optimizer=sgd method.lr=0.4", "method.gradient=spsa"])
def test_other_local_steps_learn_too(run, words):
    assert run(*words.split(), sigma=0, repeats=300).angular_distance.median < 0.1


def test_a_lone_client_is_one_long_round(run):
    """Were Adam reset every round, one step a round would be far noisier."""
    short, long = (run(method="local", sync_every=steps, repeats=300) for steps in (1, 100))
    assert short.angular_distance.mean == pytest.approx(long.angular_distance.mean, abs=0.025)


def test_balanced_says_when_it_has_too_few_rounds(run):
    assert "needs 5 or more, got 1" in run(method="balanced", sync_every=100).summary["notes"][0]
    assert run(method="balanced", sync_every=20).summary["notes"] == []


def test_partial_participation_spends_fewer_shots(run):
    result = run("method.gradient=two_shot", participation=0.3)
    assert result.shots == 600
    assert {len(labs.split()) for labs in result.per_round.labs} == {3}
    assert result.per_round.labs.nunique() > 10
    assert result.summary["notes"] == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "words",
    [
        "class_ratio=1",
        "class_ratio=0 prior=observed ansatz=rotation",
        "samples=1 repeats=1",
        "clients=1",
        "problem=trine sigma=1000 clients=2 samples=4",
        "problem.priors=[1,0]",
        "noise.p=0.75",
    ],
)
def test_edge_cases_give_no_nan(run, method, words):
    with np.errstate(all="raise", under="ignore"):
        result = run("samples=12", *words.split(), method=method)
    assert result.rounds.success_probability.between(-1e-9, result.optimal_success + 1e-9).all()
    if result.angular_distance:
        assert result.rounds.angular_distance.between(0, np.pi).all()
    if "class_ratio" in words:
        assert any("No lab had a sample" in note for note in result.summary["notes"])
