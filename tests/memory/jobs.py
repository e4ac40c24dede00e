"""Writes what jobs.c needs to call a library: the calls of every mode as data, and a C function to make each."""

import copy
import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

Kind = IntEnum("Kind", "NUMBER SEQUENCE STRUCT UNUSED", start=0)  # these two as in jobs.c
Passing = IntEnum("Passing", "ABSENT GIVEN BLANK BORROWED HELD ENTRIES", start=0)

_C_TYPES = {"bool": "bool", "int32": "int32_t", "int64": "int64_t", "float32": "float", "float64": "double"}
_MATRIX = {"kind": "array", "dtype": "float64", "extents": [None, None], "active": True}
_PATTERN_BYTES = 144
_CHAIN_BYTES = "size_t n = 0; for (void **s = ((void ***)p)[17]; s; s = *s) n += (size_t)s[1]; return n;"


class Case(NamedTuple):
    function: Any
    arguments: dict


class Argument(NamedTuple):
    passing: Passing
    data: bytes = b""  # its type and its value
    c_type: str | None = None  # if it goes by value


class Job(NamedTuple):
    """One call, or one that makes a tape or a pattern and one that reads it."""

    name: str
    calls: list[tuple[str, list[Argument]]]
    held_bytes: int = 0
    held: str = ""  # what the names of the functions that free and measure it start with


def write_jobs(manifest, cases, folder):
    entries = {entry["name"]: entry for entry in manifest["functions"]}
    jobs = [job for case in cases for job in _jobs(entries[case.function.__name__], case)]
    callers = {symbol: arguments for job in jobs for symbol, arguments in job.calls}
    keepers = sorted({job.held for job in jobs} - {""})
    with open(folder / "jobs.bin", "wb") as file:
        file.write(_words(len(jobs)))
        for job in jobs:
            file.write(job.name.encode().ljust(128, b"\0")[:127] + b"\0")
            file.write(_words(job.held_bytes, keepers.index(job.held) if job.held else -1, len(job.calls)))
            for symbol, arguments in job.calls:
                file.write(_words(list(callers).index(symbol), len(arguments)))
                file.writelines(_words(argument.passing) + argument.data for argument in arguments)

    lines = ['#include "jobs.h"', *(f"void {each}_free(void *); size_t {each}_bytes(void *);" for each in keepers)]
    lines += [f"size_t {each}_bytes(void *p) {{ {_CHAIN_BYTES} }}" for each in keepers if each.endswith("pattern")]
    for symbol, arguments in callers.items():
        types = ", ".join(["adcc_context *", *(each.c_type or "void *" for each in arguments)])
        values = "".join(f", {f'*({a.c_type} *)' * bool(a.c_type)}a[{k}]" for k, a in enumerate(arguments))
        lines.append(f"adcc_status {symbol}({types});")
        lines.append(f"static adcc_status call_{symbol}(adcc_context *c, void **a) {{ return {symbol}(c{values}); }}")
    lines.append(f"caller *const callers[] = {{{', '.join(f'call_{symbol}' for symbol in callers)}}};")
    lines.append(f"const keeper keepers[] = {{{', '.join(f'{{{each}_free, {each}_bytes}}' for each in keepers)}}};\n")
    (folder / "callers.c").write_text("\n".join(lines))


def _jobs(entry, case):
    """Each mode twice: into the host's buffers, and with kept results and only the first derivative wanted."""
    symbol, spec, result = entry["symbol"], entry["result"], _result(entry, case)
    parameters = [(each, each["type"], case.arguments[each["name"]]) for each in entry["parameters"]]
    active = [each for each in parameters if is_active(each[1])]
    given = [_input(type, value) for _, type, value in parameters]
    lent = [
        argument if each["modified_between"] else argument._replace(passing=Passing.BORROWED)
        for argument, each in zip(given, entry["parameters"], strict=True)
    ]
    seed = [_input(spec, result, derivative=True)] if spec and is_active(spec) else []
    finals = [spec] * len(seed) + [type for each, type, _ in active if each["has_final_tangent"]]
    held, absent = Argument(Passing.HELD), Argument(Passing.ABSENT)

    for kept in (False, True):

        def wanted(arguments, kept=kept):
            return [absent if kept and k else argument for k, argument in enumerate(arguments)]

        def job(mode, *calls, kept=kept, **more):
            return Job(f"{entry['name']} {mode}{' kept' * kept}", list(calls), **more)

        output = [_pointer(Passing.BLANK, spec, None if kept else result)] if spec else []
        shadows = wanted(_pointer(Passing.GIVEN, type, value, derivative=True) for _, type, value in active)
        groups = {
            "seed": seed,
            "tangents": [_input(type, value, derivative=True) for _, type, value in active],
            "final_tangents": [_pointer(Passing.BLANK, type, None, derivative=True) for type in finals],
            "shadows": wanted(_pointer(Passing.BLANK, type, value, derivative=True) for _, type, value in active),
            "matrices": wanted(_pointer(Passing.BLANK, _MATRIX, None) for _ in active),
            "entries": [held, Argument(Passing.ENTRIES)],
        }
        yield job("primal", (symbol, given + output))
        if entry["has_grad"]:
            yield job("grad", (f"{symbol}_grad", given + output + groups["shadows"]))
        yield job("vjp", (f"{symbol}_vjp", given + output + seed + shadows))
        halves = (f"{symbol}_augmented", [*lent, *output, held]), (f"{symbol}_reverse", [held, *seed, *shadows])
        yield job("split", *halves, held_bytes=entry["tape"]["size"], held=f"{symbol}_tape")
        for mode, names in entry["modes"].items():
            call = f"{symbol}_{mode}", given + output + [argument for name in names for argument in groups[name]]
            if "entries" in names:
                search = f"{symbol}_{mode}_pattern", [*given, *seed * ("seed" in names), absent, held]
                yield job(mode, search, call, held_bytes=_PATTERN_BYTES, held=f"{symbol}_pattern")
            else:
                yield job(mode, call)


def _result(entry, case):
    """Something of its shape, or None if the function raises."""
    if not entry["result"] or entry["result"]["kind"] == "scalar":
        return 1
    try:
        with np.errstate(all="ignore"):
            return case.function(**copy.deepcopy(case.arguments))
    except Exception:
        return None


def is_active(spec):
    return any(map(is_active, spec.get("items") or [spec["item"]])) if "dtype" not in spec else spec["active"]


def _input(spec, value, derivative=False):
    return _pointer(Passing.GIVEN, spec, value, derivative)._replace(
        c_type=_C_TYPES[spec["dtype"]] if spec["kind"] == "scalar" else None
    )


def _pointer(passing, spec, value, derivative=False):
    """A value of None has no data in its arrays and lists. A derivative has the numbers of its value."""
    return Argument(passing, _type(spec, derivative) + _value(spec, value, derivative))


def _members(spec, derivative):
    """The derivative of a struct has only the active fields."""
    items = enumerate(spec["items"])
    return [(k, item) for k, item in items if not (derivative and "fields" in spec) or is_active(item)]


def _type(spec, derivative):
    if derivative and not is_active(spec):
        return _words(Kind.UNUSED, 1) + _type(spec, False)
    if "items" in spec:
        members = _members(spec, derivative)
        return _words(Kind.STRUCT, len(members)) + b"".join(_type(item, derivative) for _, item in members)
    if "item" in spec:
        return _words(Kind.SEQUENCE, 1) + _type(spec["item"], derivative)
    number = _words(Kind.NUMBER, np.dtype(spec["dtype"]).itemsize)
    return _words(Kind.SEQUENCE, len(spec["extents"])) + number if "extents" in spec else number


def _value(spec, value, derivative):
    def part(k):
        return None if value is None else getattr(value, spec["fields"][k]) if "fields" in spec else value[k]

    if derivative and not is_active(spec):
        return b""
    if "items" in spec:
        return b"".join(_value(item, part(k), derivative) for k, item in _members(spec, derivative))
    if spec["kind"] == "scalar":
        return np.asarray(0 if value is None else value, spec["dtype"]).tobytes()
    if value is None:
        return _words(False)
    if "item" in spec:
        return _words(True, len(value)) + b"".join(_value(spec["item"], item, derivative) for item in value)
    return _words(True, *np.shape(value)) + np.asarray(value, spec["dtype"]).tobytes()


def _words(*numbers):
    return struct.pack(f"={len(numbers)}q", *numbers)
