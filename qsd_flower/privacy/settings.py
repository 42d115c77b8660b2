"""The `privacy` settings of a run or a fit."""

import math
from typing import Annotated

from msgspec import Meta

from qsd_flower.components import Settings

Epsilon = Annotated[float, Meta(ge=1e-3, le=1000)]
Delta = Annotated[float, Meta(ge=0, le=0.01)]


class Privacy(Settings):
    """With an `epsilon`, the noise of an `honest` share of the labs is enough for it.

    The rest may drop out or collude. With no `masks`, each lab adds all of the noise.
    """

    epsilon: Epsilon | None = None
    delta: Delta = 1e-6
    masks: bool = True
    honest: Annotated[float, Meta(gt=0, le=1)] = 0.5

    def shares(self, labs: int) -> int:
        """Into how many shares the noise is cut, in a sum over `labs`."""
        is_shared = self.masks and self.epsilon is not None
        return max(1, math.ceil(self.honest * labs - 1e-9)) if is_shared else 1
