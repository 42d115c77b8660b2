"""An interior-point method for a batch of small semidefinite programs.

It maximises ⟨C, X⟩ over X ≥ 0 with A(X) = b, and minimises b·y with Z = A†(y) − C ≥ 0. X, Z and
C are lists of Hermitian blocks (batch, count, size, size), and y and b are (batch, m).
"""

from typing import Protocol

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.small import eigensystem, eigenvalues, product

Blocks = list[Array]
MAX_STEPS = 120
PATIENCE = 30


class Program(Protocol):
    costs: Blocks
    targets: Array

    def among(self, chosen: Array) -> "Program":
        """The `chosen` problems of the batch."""

    def apply(self, blocks: Blocks) -> Array:
        """A(X)."""

    def adjoint(self, dual: Array) -> Blocks:
        """A†(y)."""

    def curvature(self, blocks: Blocks, inverses: Blocks) -> Array:
        """The matrix (batch, m, m) of y ↦ A(X A†(y) Z⁻¹)."""


def hermitian(matrices: Array) -> Array:
    return (matrices + dagger(matrices)) * 0.5


def to_real(matrices: Array) -> Array:
    """Re H + Im H, which holds all of a Hermitian H and keeps inner products."""
    return matrices.real + matrices.imag


def from_real(matrices: Array) -> Array:
    return hermitian((1 + 1j) * matrices)


def inverse_root(matrices: Array) -> Array:
    """R with R R† = M⁻¹ and R† M R = 1."""
    values, vectors = eigensystem(matrices)
    floor = 1e-17 * np.abs(values[..., -1:]) + 1e-100
    return vectors / np.sqrt(np.maximum(values, floor))[..., None, :]


def interior_point(program: Program, gap: float) -> tuple[Blocks, Array]:
    """The best X and y on Mehrotra's path, which ends within `gap` or where rounding stops it."""
    dual = np.zeros(program.targets.shape)
    # Each pair is X, then Z.
    pairs = [np.zeros((2, *cost.shape), complex) + np.eye(cost.shape[-1]) for cost in program.costs]
    best, best_dual = [pair[0].copy() for pair in pairs], dual.copy()
    least, waited = np.full(len(dual), np.inf), np.zeros(len(dual))
    unsolved = np.arange(len(dual))
    for _ in range(MAX_STEPS):
        parts = zip(program.adjoint(dual), program.costs, pairs, strict=True)
        misfits = [image - cost - pair[1] for image, cost, pair in parts]
        missing = program.targets - program.apply([pair[0] for pair in pairs])
        distance = _slackness(pairs) + (np.abs(missing) * (1 + np.abs(dual))).sum(axis=-1)
        distance += sum(np.abs(misfit).max(axis=(1, 2, 3), initial=0) for misfit in misfits)
        better = distance < least
        least[better], best_dual[unsolved[better]] = distance[better], dual[better]
        for kept, pair in zip(best, pairs, strict=True):
            kept[unsolved[better]] = pair[0, better]
        waited = (waited + (least < 1e-4)) * ~better
        moving = (least > gap) & (waited < PATIENCE) & (distance < 1e30)
        if not moving.any():
            break
        if not moving.all():
            program, pairs = program.among(moving), [pair[:, moving] for pair in pairs]
            unsolved, dual, least, waited, *misfits = (
                part[moving] for part in (unsolved, dual, least, waited, *misfits)
            )
        moves, dual_move, lengths = _step(program, pairs, misfits)
        pairs, dual = _moved(pairs, moves, lengths), dual + lengths[1, :, None] * dual_move
    return best, best_dual


def _step(program: Program, pairs: Blocks, misfits: Blocks) -> tuple[Blocks, Array, Array]:
    """The moves of (X, Z) and of y, and their lengths (2, batch): a predictor, then a corrector."""
    roots = [inverse_root(pair) for pair in pairs]
    blocks, inverses = (
        [pair[0] for pair in pairs],
        [product(root[1], dagger(root[1])) for root in roots],
    )
    curvature = program.curvature(blocks, inverses)
    np.einsum("bmm->bm", curvature)[...] *= 1 + 1e-15

    def towards(aims: Blocks) -> tuple[Blocks, Array, Array]:
        parts = list(zip(aims, blocks, misfits, inverses, strict=True))
        pull = program.apply(
            [hermitian(product(a - product(x, r), inverse)) for a, x, r, inverse in parts]
        )
        dual_move = np.linalg.solve(curvature, (pull - program.targets)[..., None])[..., 0]
        moves, shrinking = [], np.zeros((2, len(pull)))
        images = program.adjoint(dual_move)
        for (aim, x, misfit, inverse), image, root in zip(parts, images, roots, strict=True):
            slack = image + misfit
            moves.append(
                np.array([hermitian(product(aim - product(x, slack), inverse)) - x, slack])
            )
            rates = eigenvalues(product(dagger(root), moves[-1], root))[..., :1]
            shrinking = np.maximum(shrinking, -rates.min(axis=(2, 3), initial=0))
        return moves, dual_move, shrinking

    moves, _, shrinking = towards([0 * block for block in blocks])
    lengths, now = 1 / shrinking.clip(1), _slackness(pairs).clip(1e-100)
    left = (_slackness(_moved(pairs, moves, lengths)) / now).clip(0, 1)
    order = sum(block.shape[1] * block.shape[2] for block in blocks)
    centre = (left**2 * now / order)[:, None, None, None]
    aims = [centre * np.eye(move.shape[-1]) - product(*move) for move in moves]
    moves, dual_move, shrinking = towards(aims)
    reach = 0.9 + 0.09 * lengths.min(axis=0)
    return moves, dual_move, reach / np.maximum(shrinking, reach)


def _moved(pairs: Blocks, moves: Blocks, lengths: Array) -> Blocks:
    steps = lengths[..., None, None, None]
    return [pair + steps * move for pair, move in zip(pairs, moves, strict=True)]


def _slackness(pairs: Blocks) -> Array:
    return np.sum([np.einsum("bjxy,bjyx->b", *pair).real for pair in pairs], axis=0)
