"""`method=personal`: each lab's own measurement, which borrows from labs that are alike."""

from typing import ClassVar

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.learning.methods.method import Arrays, Learned, Method, Task
from qsd_flower.learning.methods.pauli_personal import PauliPersonal
from qsd_flower.learning.methods.planar_personal import PlanarPersonal
from qsd_flower.learning.methods.tomography import Tomography
from qsd_flower.quantum.objectives.linear import Linear


class Personal(Tomography):
    """Tomography in which a lab's states are estimated by empirical Bayes."""

    is_personal: ClassVar[bool] = True

    def check(self, task: Task) -> None:
        if not isinstance(task.objective, Linear):
            raise InputError(
                f"method=personal takes min_error, costs or exclusion, got objective="
                f"{task.objective.name}, which turns on each label's own chances; "
                "use method=tomography"
            )
        if task.fit_ansatz and not task.circuit.is_ry:
            raise InputError(
                "method=personal gives each lab a general measurement, not an ansatz's angles; "
                "name no ansatz, or set fit_ansatz=false"
            )

    def sensitivity(self, task: Task) -> None:  # type: ignore[override]
        """Its replies are not counts."""

    def summands(self, task: Task, reply: Arrays, samples: Array) -> Arrays:
        return self._scheme(task).summands(task, reply, samples)

    def personal(self, task: Task, received: Arrays) -> Learned:
        return self._scheme(task).personal(task, received)

    def _scheme(self, task: Task) -> Method:
        return (PlanarPersonal if task.circuit.is_ry else PauliPersonal)(shots=self.shots)
