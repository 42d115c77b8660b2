"""`method=fedprox`: Li et al., Federated Optimization in Heterogeneous Networks (2020)."""

from typing import Annotated

from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.learning.aggregation import wrap
from qsd_flower.learning.methods.fedavg import AngleAveraging
from qsd_flower.learning.methods.method import Arrays


class FedProx(AngleAveraging):
    """FedAvg on each lab's loss plus (μ/2) ‖θ − θ_round‖², the distance being on the circle."""

    mu: Annotated[float, Meta(ge=0, le=1e6)]

    def local_rule(self, gradient: Array, theta: Array, own: Arrays, step: int) -> Array:
        return super().local_rule(gradient + self.mu * wrap(theta - own["theta"]), theta, own, step)
