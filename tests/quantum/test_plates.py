from itertools import product

import numpy as np
import pytest
from qiskit.quantum_info import random_statevector

from qsd_flower.quantum.plates import Plates


@pytest.mark.parametrize("convention", [*product(["qwp", "hwp"], "HV", ["fast", "slow"], "DA")])
def test_some_angles_pass_any_state(rng, convention):
    plates = Plates(*convention)
    for ket in [
        [1, 0],
        [0.5**0.5, 0.5**0.5 * 1j],
        *(random_statevector(2, rng).data for _ in range(9)),
    ]:
        qwp, hwp = plates.angles_for(np.array(ket))
        assert abs(np.vdot(plates.ket(qwp=qwp, hwp=hwp), ket)) == pytest.approx(1)
