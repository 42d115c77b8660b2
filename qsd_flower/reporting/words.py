"""Settings and figures in plain words."""

from typing import Any

LABELS = {
    "angular_distance": "Distance to the Helstrom axis (rad)",
    "success_probability": "Success probability",
    "excess_error": "Error above the optimum",
    "sigma": "Imbalance σ",
    "noise.p": "Depolarising noise p",
    "noise.readout": "Readout error",
    "class_ratio": "Share of class A",
    "samples": "Samples per client",
    "sync_every": "Steps per round",
    "method.lr": "Learning rate",
    "method.server_lr": "Server's learning rate",
    "method.shots": "Shots per circuit",
    "privacy.epsilon": "Privacy loss ε",
    "faults.labs": "Faulty labs",
    "faults.offset": "Angle error of the faulty labs (rad)",
}
SYMBOLS = {"sigma": "σ", "noise.p": "p", "privacy.epsilon": "ε"}
SELF_EXPLAINING = ("method", "problem", "objective", "ansatz", "problem.file", "ansatz.file")


def label(key: str) -> str:
    plain = key.removeprefix("method.").replace(".", " ").replace("_", " ")
    return LABELS.get(key, plain.capitalize())


def short(value: Any, limit: int = 24) -> str:
    """The end of a long value, which is where paths differ."""
    text = f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)
    return text if len(text) <= limit else f"…{text[1 - limit :]}"


def setting(key: str, value: Any) -> str:
    """As in "fedavg", "σ = 2" and "learning rate 0.1"."""
    if key in SELF_EXPLAINING:
        return short(value, 24 if "." in key else 60)
    if value is None:
        return f"no {SYMBOLS.get(key, label(key).lower())} set"
    if key in SYMBOLS:
        return f"{SYMBOLS[key]} = {short(value)}"
    name = label(key)
    return f"{name[0].lower()}{name[1:]} {short(value)}"
