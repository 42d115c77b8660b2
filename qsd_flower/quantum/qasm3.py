"""Qiskit's OpenQASM 3 importer, guarded against its mistakes with a file's own gates."""

import re
from typing import Any

import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError
from openqasm3.visitor import QASMVisitor
from qiskit import QuantumCircuit
from qiskit_qasm3_import.converter import ConvertVisitor

from qsd_flower.errors import InputError
from qsd_flower.quantum.unrolling import MAX_OPERATIONS, MAX_REGISTER

MARK = "′"  # in no name that a file or Qiskit can have


def convert(code: str) -> QuantumCircuit:
    try:
        program = openqasm3.parse(code)
    except QASM3ParsingError as error:
        raise InputError(f"not valid OpenQASM 3: {_syntax_problem(error)}") from None
    _OwnGates().visit(program)
    importer = _Importer()
    try:
        return importer.convert(program).circuit
    except Exception as error:  # it has no one error class, and knows only part of the language
        reason = re.sub(
            rf"^\d+,\d+: |{MARK}(\d+{MARK})?", "", str(getattr(error, "message", error))
        )
        source = code.split("\n")[importer.line - 1].strip()
        raise InputError(
            f"line {importer.line}: cannot take `{source:.60}`: {reason:.150}"
        ) from None


def _syntax_problem(error: QASM3ParsingError) -> str:
    cause = error.__cause__
    token = getattr(cause.args[0], "offendingToken", None) if cause and cause.args else None
    return f"line {token.line}: unexpected {token.text!r:.40}" if token else f"{error!s:.200}"


class _Importer(ConvertVisitor):
    line = 1

    def visit(self, node: ast.QASMNode, context: Any = None) -> Any:
        self.line = node.span.start_line if node.span else self.line
        return super().visit(node, context)

    def _resolve_constant_int(self, node: ast.Expression, context: Any) -> int:
        if (value := super()._resolve_constant_int(node, context)) > MAX_REGISTER:
            raise InputError(f"a size is at most {MAX_REGISTER:,}")
        return value


class _OwnGates(QASMVisitor[None]):
    """Renames the file's gates and their parameters.

    Qiskit takes a gate for its own if the name is the same, and the importer binds parameters in
    alphabetical order. It also copies a definition for every call, so their size is counted here.
    """

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.parameters: dict[str, str] = {}
        self.total = 0

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition) -> None:
        self.parameters = {
            argument.name: f"{MARK}{index:06}{MARK}{argument.name}"
            for index, argument in enumerate(node.arguments)
        }
        before = self.total
        for inner in (*node.arguments, *node.body):
            self.visit(inner)
        self.parameters = {}
        self.sizes[node.name.name] = self.total - before
        node.name.name += MARK

    def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
        self.total += 1 + self.sizes.get(node.name.name, 0)
        if self.total > MAX_OPERATIONS:
            raise InputError(f"cannot take more than {MAX_OPERATIONS:,} gates, once written out")
        if node.name.name in self.sizes:
            node.name.name += MARK
        for inner in (*node.modifiers, *node.arguments):
            self.visit(inner)

    def visit_Identifier(self, node: ast.Identifier) -> None:
        node.name = self.parameters.get(node.name, node.name)
