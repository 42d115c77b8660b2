"""OpenQASM 2 and 3 files as Qiskit circuits, in which a file's own gates keep their meaning."""

import io
import re
from contextlib import redirect_stderr
from pathlib import Path

from qiskit import QuantumCircuit, qasm2

from qsd_flower.errors import InputError
from qsd_flower.files import read_text
from qsd_flower.quantum.ansatz import MAX_QUBITS
from qsd_flower.quantum.unrolling import MAX_OPERATIONS, MAX_REGISTER

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


def read_qasm(path: Path) -> QuantumCircuit:
    text = re.sub(r"\r\n?", "\n", read_text(path, max_megabytes=4))
    code = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
    try:
        if not code.strip():
            raise InputError("the file is empty")
        _check_supported(code)
        header = re.match(r"\s*OPENQASM\s+(\d+)", code)
        if header[1] == "2" if header else "qelib1.inc" in code:
            return _version_2(code)
        _refuse(code, r"\b(for|while|switch)\b", "control flow is not supported")
        from qsd_flower.quantum.qasm3 import convert

        with redirect_stderr(io.StringIO()):  # the lexer prints the errors that it raises
            return convert(code)
    except RecursionError:
        raise InputError(f"{path}: cannot take an expression that is nested so deeply") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _check_supported(code: str) -> None:
    """What can be seen without parsing, which is slow on a large file."""
    if code.count(";") > MAX_OPERATIONS:
        raise InputError(f"cannot take more than {MAX_OPERATIONS:,} statements")
    _refuse(code, r"\[\s*\d{5,}\s*\]|\$\d{5,}", f"a register has at most {MAX_REGISTER:,} bits")
    qubits = sum(map(int, re.findall(r"\b(?:qubit|qreg\s+\w+)\s*\[\s*(\d+)\s*\]", code)))
    if qubits > MAX_QUBITS:
        raise InputError(f"cannot take more than {MAX_QUBITS} qubits, got {qubits}")
    _refuse(code, r"\bif\b", "control flow is not supported")
    other_file = r"""\binclude\s*["'](?!(qelib1|stdgates)\.inc["'])[^;\n]*"""
    _refuse(code, other_file, "no other file is read, so copy its gates into this one")


def _refuse(code: str, pattern: str, reason: str) -> None:
    if found := re.search(pattern, code):
        line = code.count("\n", 0, found.start()) + 1
        raise InputError(f"line {line}: cannot take `{found[0]:.60}`: {reason}")


def _version_2(code: str) -> QuantumCircuit:
    """Qiskit's additions to qelib1.inc, such as sx, fill in the names that the file leaves free."""
    own = set(re.findall(r"\b(?:gate|qreg|creg|opaque(?!\s+delay\b))\s+(\w+)", code))
    known = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in own]
    try:
        return qasm2.loads(code, include_path=(), custom_instructions=known)
    except qasm2.QASM2ParseError as error:
        reason = re.sub(r"^<input>:(\d+),\d+", r"line \1", error.message)
        raise InputError(f"not valid OpenQASM 2: {reason:.200}") from None
