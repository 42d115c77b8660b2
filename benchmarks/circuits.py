"""CNOTs and CPU time beside Qiskit's `Isometry` and BQSKit: `scripts/benchmark circuits`.

The baselines synthesise the optimal measurement exactly; the search may lose 0.001 of success.
BQSKit is given the whole unitary, and also only its action on the states' span.
"""

import argparse
import time
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import numpy as np
import psutil
from bqskit import Circuit
from bqskit.compiler import CompilationStatus, Compiler
from bqskit.compiler.compile import build_workflow
from bqskit.qis import StateSystem, StateVector, UnitaryMatrix
from measure import duration, hardware
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import Isometry

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.quantum.synthesis.dilation import dilation_of, restricted, span_of
from qsd_flower.quantum.synthesis.exact import completed, extended
from qsd_flower.quantum.synthesis.search import search

PROBLEMS = [(3, 4, 1), (3, 2, 8), (3, 4, 2), (4, 4, 1), (4, 2, 16)]  # qubits, states, rank of each
Result = tuple[int | None, float]  # CNOTs, or None at the time cap; CPU seconds


def random_states(qubits: int, states: int, rank: int) -> Array:
    """Complex and equally likely, times their priors: (states, d, d)."""
    parts = np.random.default_rng(0).normal(size=(2, states, 2**qubits, rank))
    factors = parts[0] + 1j * parts[1]
    factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
    return factors @ dagger(factors) / states


def timed(count: Callable[..., int], *arguments: Array) -> Result:
    start = time.process_time()
    return count(*arguments), time.process_time() - start


def by_search(weighted: Array, povm: Array) -> int:
    found = search(weighted, povm)[-1]
    achieved = found.circuit.povm(np.empty((1, 0)), len(povm))[0]
    if success_probability(povm - achieved, weighted) > 1e-3 + 1e-9:
        raise RuntimeError("the searched circuit loses more than 0.001")
    return found.two_qubit_gates


def by_qiskit(isometry: Array) -> int:
    """Transpiled at the highest level, with no qubit taken to start in |0⟩."""
    circuit = QuantumCircuit(qubits_for(len(isometry)))
    circuit.append(Isometry(isometry, 0, 0), circuit.qubits)
    short = transpile(
        circuit,
        basis_gates=["u", "cx"],
        optimization_level=3,
        seed_transpiler=0,
        qubits_initially_zero=False,
    )
    return short.count_ops().get("cx", 0)


def by_bqskit(target: Any, cap: float) -> Result:
    """At its default level, with one worker. A runtime started so listens on localhost only."""
    qubits, whole = target.num_qudits, isinstance(target, UnitaryMatrix)
    workflow = build_workflow(target, max_synthesis_size=qubits, seed=0)
    with Compiler(num_workers=1) as compiler:
        runtime = psutil.Process().children(recursive=True)

        def used() -> float:
            return sum(sum(process.cpu_times()[:2]) for process in runtime)

        start = used()
        task = compiler.submit(Circuit.from_unitary(target) if whole else Circuit(qubits), workflow)
        while compiler.status(task) != CompilationStatus.DONE:
            if used() - start > cap:
                return None, cap
            time.sleep(0.1)
        gates = compiler.result(task).gate_counts
        return sum(count for gate, count in gates.items() if gate.num_qudits == 2), used() - start


def compare(weighted: Array, cap: float) -> dict[str, Result]:
    povm, basis = optimal_povm(weighted), span_of(weighted)
    dilation = dilation_of(restricted(weighted, basis), restricted(povm, basis))
    rows = extended(basis, dilation.rows)  # with no ancilla that the states do not need
    unitary = completed(rows, qubits_for(len(rows)))
    inputs = np.pad(basis, [(0, len(unitary) - len(basis)), (0, 0)]).T
    on_span = StateSystem({StateVector(ket): StateVector(unitary @ ket) for ket in inputs})
    whole = by_bqskit(UnitaryMatrix(unitary), cap)
    return {
        "qsd-flower": timed(by_search, weighted, povm),
        "Qiskit Isometry": timed(by_qiskit, rows),
        "BQSKit": whole,
        "BQSKit on the span": whole if len(inputs) == len(unitary) else by_bqskit(on_span, cap),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=120, help="BQSKit's CPU seconds a problem")
    cap, table = parser.parse_args().cap, []
    print(hardware())
    for problem in PROBLEMS:
        table.append(compare(random_states(*problem), cap))
        print("{} qubits, {} states of rank {}".format(*problem))
        for name, (count, seconds) in table[-1].items():
            outcome = "stopped unfinished" if count is None else f"{count} CNOTs"
            print(f"  {name}: {outcome}, {duration(seconds)}", flush=True)
    ours, *baselines = table[0]
    for name in baselines:
        counts = [(row[ours][0], row[name][0]) for row in table]
        ratios = [mine / theirs for mine, theirs in counts if mine and theirs]
        share = f"{geometric_mean(ratios):.2f}" if ratios else "unknown"
        times = geometric_mean(row[ours][1] / row[name][1] for row in table)
        print(
            f"Ours / {name}, in geometric mean: CNOTs {share} on the {len(ratios)} it finished; "
            f"time {times:.2f} on all {len(table)}, a stopped run counting as the cap"
        )


if __name__ == "__main__":
    main()
