"""The minimum-error iteration, with multipliers that are steered along the way.

It is the quick way to a large problem. It may stall, which its bound then shows.
"""

from collections.abc import Callable

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.objectives.attempts import closer
from qsd_flower.quantum.objectives.interior import inverse_root
from qsd_flower.quantum.objectives.objective import Optimum
from qsd_flower.quantum.optimum import nearest_isometry

MEMORY = 10
SEED = 10.0
# Momentum keeps away from false fixed points, and Anderson's method ends sooner. A period
# without progress goes back to momentum.
PERIOD = 30
# Up to this dimension the interior-point method is as quick.
SMALL = 4

Steer = Callable[[Array, Array], tuple[Array, Array]]


def step_budget(answers: int, size: int) -> int:
    """About as many steps as cost one run of the interior-point method."""
    return 150 + 4 * size**2 // answers


def iterate(
    fixed: Array | None,
    priced: Array | None,
    steer: Steer | None,
    certify: Callable[[Array, Array], Optimum],
    gap: float,
    momentum_steps: int = 10,
) -> Optimum:
    """Maximises Σ_j Tr(E_j W_j), for positive W_j = `fixed`_j + λ_j `priced`_j.

    The step is A_j ← A_j W_j for E_j = A_j† A_j, extrapolated. `steer` takes
    Tr(E_j `priced`_j) and its own state, both (batch, answers), and gives λ and its next state.
    `certify` takes the effects and λ.
    """
    shape = batch, answers, size, _ = next(m.shape for m in (fixed, priced) if m is not None)
    start = np.broadcast_to(np.eye(size, dtype=complex) / np.sqrt(answers), shape)
    prices = np.zeros((batch, answers))
    point = origin = np.concatenate([start.reshape(batch, -1).view(float), prices], axis=1)
    extrapolate: _Momentum | _Anderson = _Momentum(point, answers)
    best = None
    due, earlier, restarted = np.full(batch, 100 * gap), np.full(batch, np.inf), 0
    for step in range(1, step_budget(answers, size) + 1):
        factors, state = point[:, :-answers].view(complex).reshape(shape), point[:, -answers:]
        pushed = 0 if fixed is None else factors @ fixed
        if steer and priced is not None:
            products = factors @ priced
            held = np.einsum("bjxy,bjxy->bj", products.view(float), factors.view(float))
            prices, state = steer(held, state)
            pushed = pushed + prices[..., None, None] * products
        tall = np.reshape(pushed, (batch, -1, size))
        root = inverse_root(dagger(tall) @ tall)
        # The columns of `root` are eigenvectors, so this is the Hermitian inverse root.
        stepped = tall @ (root @ dagger(root / np.linalg.norm(root, axis=1, keepdims=True)))
        image = np.concatenate([stepped.reshape(batch, -1).view(float), state], axis=1)
        residual = np.linalg.norm(image - point, axis=1)
        point = extrapolate(point, image)
        if step == restarted + momentum_steps:
            extrapolate = _Anderson(point.shape)
        if (residual < due).all() or step % PERIOD == 0:
            exact = nearest_isometry(tall).reshape(shape)
            found = certify(dagger(exact) @ exact, prices)
            best = closer(best, found) if best else found
            if (best.gap <= gap).all():
                break
            due = np.where(best.gap <= gap, np.inf, 0.8 * residual * gap / found.gap.clip(gap))
            if step % PERIOD == 0:
                stalled, earlier = found.gap > np.maximum(earlier / 2, gap), found.gap
                if stalled.any() and step >= restarted + 2 * PERIOD:
                    # A direction that an effect has lost needs a seed to grow back from.
                    point = image + (SEED * np.sqrt(best.gap)).clip(0, 0.3)[:, None] * origin
                    extrapolate, restarted = _Momentum(point, answers), step
    assert best is not None
    return best


class _Momentum:
    """Nesterov's, restarted when it stops helping. The last `steered` entries get none."""

    def __init__(self, point: Array, steered: int) -> None:
        self.last, self.steered, self.streak = point, steered, np.zeros((len(point), 1))

    def __call__(self, point: Array, image: Array) -> Array:
        move, self.last = image - self.last, image
        move[:, -self.steered :] = 0
        self.streak = (self.streak + 1) * (((image - point) * move).sum(1, keepdims=True) >= 0)
        return image + self.streak / (self.streak + 3) * move


class _Anderson:
    """The mix of the last few images whose residuals most nearly cancel."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.images, self.residuals = np.zeros((2, shape[0], MEMORY, shape[1]))
        self.gram, self.count = np.zeros((shape[0], MEMORY, MEMORY)), 0

    def __call__(self, point: Array, image: Array) -> Array:
        slot, self.count = self.count % MEMORY, self.count + 1
        self.images[:, slot], self.residuals[:, slot] = image, image - point
        row = (self.residuals @ self.residuals[:, slot, :, None])[..., 0]
        row[:, slot] = row[:, slot] * (1 + 1e-9) + 1e-30
        self.gram[:, slot] = self.gram[:, :, slot] = row
        if self.count > 2:
            used = min(self.count, MEMORY)
            mix = np.linalg.solve(self.gram[:, :used, :used], np.ones(used))[:, None]
            image = (mix / mix.sum(axis=-1, keepdims=True) @ self.images[:, :used])[:, 0]
        return image
