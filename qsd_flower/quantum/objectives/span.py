"""Solving a batch of problems in the span of their states."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsd_flower.arrays import Array, chunks, dagger
from qsd_flower.quantum.objectives.objective import Optimum

NUMBERS_AT_ONCE = 2**22


def in_span(solve: Callable[..., Optimum], states: Array, *tables: Array) -> Optimum:
    """`solve(states, *tables)`, given one batch axis; each table is (..., rows, columns).

    The last answer takes the space that no state reaches.
    """
    batch = np.broadcast_shapes(states.shape[:-3], *(table.shape[:-2] for table in tables))
    classes, size = states.shape[-3:-1]
    states = np.broadcast_to(states, (*batch, classes, size, size)).reshape(-1, classes, size, size)
    flat = [np.broadcast_to(t, batch + t.shape[-2:]).reshape(-1, *t.shape[-2:]) for t in tables]
    parts = [
        vars(_reduced(solve, states[part], [table[part] for table in flat]))
        for part in chunks(len(states), size**4 + classes**2 * size**2, NUMBERS_AT_ONCE)
    ]
    whole = (np.concatenate([part[key] for part in parts]) for key in parts[0])
    return Optimum(*(field.reshape(batch + field.shape[1:]) for field in whole))


def _reduced(solve: Callable[..., Optimum], states: Array, tables: list[Array]) -> Optimum:
    size = states.shape[-1]
    _, values, rows = np.linalg.svd(states.reshape(len(states), -1, size), full_matrices=False)
    rank = max(1, (values > 1e-13).sum(axis=-1).max())
    if rank == size:
        return solve(states, *tables)
    inside, outside = rows[:, None, :rank], rows[:, rank:]
    found = solve(inside @ states @ dagger(inside), *tables)
    effects = dagger(inside) @ found.effects @ inside
    effects[:, -1] += dagger(outside) @ outside
    return replace(found, effects=effects)
