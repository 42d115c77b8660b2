"""The best measurement when some weighted sums of its confusion matrix are tied down."""

from dataclasses import dataclass, replace

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.objectives.interior import (
    Blocks,
    from_real,
    hermitian,
    interior_point,
    to_real,
)
from qsd_flower.quantum.objectives.objective import weighted_states
from qsd_flower.quantum.optimum import pretty_good_povm
from qsd_flower.quantum.small import eigenvalues, product


@dataclass(eq=False)
class PovmProgram:
    """The highest Σ_j Tr(C_j E_j) + c·s, over measurements E and scalars s ≥ 0.

    Row m demands Σ_j `members`[m, j] Tr(`loads`_j E_j) + `slacks`[m]·s = most[m]. The dual is Y,
    and then a multiplier for each row.
    """

    costs: Blocks
    targets: Array
    loads: Array
    members: Array
    slacks: Array

    def among(self, chosen: Array) -> "PovmProgram":
        costs = [cost[chosen] for cost in self.costs]
        return replace(self, costs=costs, targets=self.targets[chosen], loads=self.loads[chosen])

    def apply(self, blocks: Blocks) -> Array:
        effects, scalars = blocks
        rows = traces(self.loads, effects) @ self.members.T
        rows += scalars[..., 0, 0].real @ self.slacks.T
        return np.concatenate([to_real(effects.sum(axis=1)).reshape(len(rows), -1), rows], axis=1)

    def split(self, dual: Array) -> tuple[Array, Array]:
        size = self.loads.shape[-1]
        return from_real(dual[:, : size**2].reshape(-1, 1, size, size)), dual[:, size**2 :]

    def adjoint(self, dual: Array) -> Blocks:
        roof, multipliers = self.split(dual)
        return [
            roof + (multipliers @ self.members)[..., None, None] * self.loads,
            (multipliers @ self.slacks)[..., None, None],
        ]

    def curvature(self, blocks: Blocks, inverses: Blocks) -> Array:
        batch, answers, size, _ = self.loads.shape
        area, both = size**2, [blocks[0], inverses[0]]
        left, right = (
            np.concatenate(b, axis=1).reshape(batch, -1, area) for b in (both, both[::-1])
        )
        products = (dagger(left).conj() @ right.conj() / 2).reshape(batch, size, size, size, size)
        real = products.real.transpose(0, 1, 3, 2, 4) + products.imag.transpose(0, 1, 3, 4, 2)
        pushed = hermitian(product(blocks[0], self.loads, inverses[0]))
        cross = self.members @ to_real(pushed).reshape(batch, answers, area)
        ratios = (blocks[1] * inverses[1]).real[:, None, :, 0, 0]
        corner = (self.members * traces(self.loads, pushed)[:, None]) @ self.members.T
        corner += (self.slacks * ratios) @ self.slacks.T
        return np.block([[real.reshape(batch, area, area), dagger(cross)], [cross, corner]])


def traces(first: Array, second: Array) -> Array:
    return np.einsum("...ab,...ba->...", first, second).real


def solve_program(
    gains: Array, loads: Array, members: Array, most: Array, gap: float, *, level: bool = False
) -> tuple[Array, Array, Array]:
    """Effects, Y and multipliers for the operators `gains` and `loads` (batch, answers, d, d).

    Each row is `most` (batch, rows) at most. With `level`, the room left in all rows is a gain.
    """
    batch, _, size, _ = gains.shape
    slacks = np.eye(len(members), len(members) + level)
    prices = np.zeros((batch, slacks.shape[1], 1, 1))
    if level:
        slacks[:, -1] = prices[:, -1] = 1
    targets = np.concatenate([np.tile(np.eye(size).ravel(), (batch, 1)), most], axis=1)
    program = PovmProgram([gains, prices], targets, loads, members, slacks)
    blocks, dual = interior_point(program, gap / 2)
    roof, multipliers = program.split(dual)
    return pretty_good_povm(blocks[0]), roof, multipliers.clip(0)


def roof_bound(roof: Array, rewards: Array, states: Array) -> Array:
    """Tr Y, once Y (batch, 1, d, d) is raised above Σ_k `rewards`[k, j] ρ_k for every j."""
    excess = eigenvalues(weighted_states(rewards, states) - roof).max(axis=(1, 2))
    return np.einsum("bjxx->b", roof).real + excess * states.shape[-1]
