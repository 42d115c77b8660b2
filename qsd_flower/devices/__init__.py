"""What measures a lab's states: simulators, Qiskit backends or the user's apparatus."""
