"""Reads what `printer.py` writes, so that a pass can be tested alone. Nothing is folded."""

from __future__ import annotations

import ast
import re
from typing import Any

import numpy as np

from adcc.ir.nodes import Function, Module, Op, Region, Value, const
from adcc.ir.ops import Failure, Foreign, Product
from adcc.ir.source import Span
from adcc.ir.types import BOOL, F64, I64, SCALARS, Buffer, Field, Record, Type, as_scalar, element_of

_RECORD = re.compile(r"(record|rewritable) (\S+)\((.*)\)")
_FUNCTION = re.compile(r"(entry|func) @(\S+)\((.*)\):")
_REGION = re.compile(r"(?:do|then|else)\((.*)\):")
_OP = re.compile(r"(?:(%[^=]*) = )?(\w+) ?([^\[]*?)(?: ?\[(.*)\])?")


def parse_module(text: str) -> Module:
    return _Parser().module(text)


def _items(text: str | None) -> list[str]:
    return text.split(", ") if text else []


class _Parser:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.values: dict[str, Value] = {}

    def module(self, text: str) -> Module:
        functions, entries = {}, []
        open_regions: list[tuple[int, Region]] = []  # each with the indentation of its heading
        for number, whole in enumerate(text.splitlines(), 1):
            line, indent = whole.strip(), len(whole) - len(whole.lstrip())
            while line and open_regions and open_regions[-1][0] >= indent:
                open_regions.pop()
            if match := _RECORD.fullmatch(line):
                record = self.record(match[2])
                record.fields = [Field(self.type(type)) for type in _items(match[3])]
                record.rewritable = match[1] == "rewritable"
            elif match := _FUNCTION.fullmatch(line):
                function = functions[match[2]] = Function(match[2])
                entries += [match[2]] * (match[1] == "entry")
                function.body.params = self.definitions(match[3], function.body, None)
                open_regions.append((indent, function.body))
            elif match := _REGION.fullmatch(line):
                owner = open_regions[-1][1].ops[-1]
                region = Region(owner)
                owner.regions.append(region)
                region.params = self.definitions(match[1], region, None)
                open_regions.append((indent, region))
            elif match := _OP.fullmatch(line):
                self.op(match, open_regions[-1][1], Span("<ir>", number))
            elif line:
                raise ValueError(f"line {number} is not IR: {line}")
        return Module(functions, tuple(entries))

    def op(self, match: re.Match[str], region: Region, span: Span) -> None:
        operands = [self.operand(item) for item in _items(match[3])]
        if match[2] == "yield":
            region.yields = operands
            return
        op = Op(match[2], operands, None, span, region)
        op.results = self.definitions(match[1], region, op)
        op.attr = _attribute(op, match[4] and ast.literal_eval(match[4]))
        region.ops.append(op)

    def definitions(self, text: str | None, region: Region, op: Op | None) -> list[Value]:
        pairs = [item.split(": ") for item in _items(text)]
        self.values.update({name: Value(self.type(type), region, op) for name, type in pairs})
        return [self.values[name] for name, _ in pairs]

    def operand(self, text: str) -> Value:
        if text.startswith("%"):
            return self.values[text]
        if text in ("True", "False"):
            return const(BOOL, text == "True")
        number, _, suffix = text.partition(":")
        whole = number.lstrip("-").isdigit()
        type = self.type(suffix) if suffix else I64 if whole else F64
        return const(type) if number == "None" else const(type, int(number) if whole else float(number))

    def type(self, text: str) -> Type:
        if not text.startswith("ptr<"):
            return SCALARS[text]
        return Buffer(SCALARS.get(text[4:-1]) or self.record(text[4:-1]))

    def record(self, name: str) -> Record:
        return self.records.setdefault(name, Record(name))


def _attribute(op: Op, literal: Any) -> Any:
    match op.name:
        case "convert":
            return op.result.type
        case "check":
            return Failure(*literal)
        case "foreign" | "clobber":
            return Foreign(*literal)
        case "matmul":
            return Product(*literal)
        case "table":
            element = as_scalar(element_of(op.result.type))
            if literal.startswith("#"):
                return np.frombuffer(bytes.fromhex(literal[1:]), element.dtype)
            words = literal.replace("True", "1").replace("False", "0").split()
            return np.array(list(map(float if element.dtype.kind == "f" else int, words)), element.dtype)
    return literal
