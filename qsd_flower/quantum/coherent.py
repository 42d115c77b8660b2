"""Coherent states |α ω^k⟩ with ω = e^(2πi/M), and the usual receivers for them."""

import math

import numpy as np

from qsd_flower.arrays import Array

RAYS = 8192


def psk_kets(order: int, photons: float) -> Array:
    """In their span, where basis state m holds the photon numbers n ≡ m (mod M): (M, M).

    Row k is √p_m ω^(km), with p_m the Poisson chance of those numbers.
    """
    numbers = np.arange(int(photons + 12 * math.sqrt(photons)) + order + 30)
    steps = np.log(photons / numbers[1:])
    poisson = np.exp(np.append(0, steps.cumsum()) - photons)
    chances, index = np.bincount(numbers % order, poisson), np.arange(order)
    phases = np.exp(2j * np.pi * np.outer(index, index) / order)
    return np.sqrt(chances / chances.sum()) * np.real_if_close(phases)


def heterodyne_success(photons: float, priors: Array) -> float:
    """Of naming the likeliest state, given β with density e^(−|β − α_k|²) / π.

    A state's region is convex, so each ray from α_k lies in it between two radii.
    """
    points = math.sqrt(photons) * np.exp(2j * np.pi * np.arange(len(priors)) / len(priors))
    rays = np.exp(2j * np.pi * (np.arange(RAYS) + 0.5) / RAYS)
    points, priors, success = points[priors > 0], priors[priors > 0], 0.0
    for own, (point, prior) in enumerate(zip(points, priors, strict=True)):
        offsets = np.delete(points, own)[:, None] - point
        lead = np.abs(offsets) ** 2 + np.log(prior / np.delete(priors, own))[:, None]
        approach = 2 * (offsets * rays.conj()).real
        crossing = lead / np.where(approach == 0, 1e-300, approach)
        near = np.where(approach < 0, crossing, 0).max(axis=0, initial=0)
        far = np.where(approach >= 0, crossing, 100).min(axis=0, initial=100).clip(near)
        success += prior * (np.exp(-(near**2)) - np.exp(-(far**2))).mean()
    return float(success)


def homodyne_success(photons: float, priors: Array) -> float:
    """For two states. One quadrature alone has half the noise."""
    return heterodyne_success(2 * photons, priors)
