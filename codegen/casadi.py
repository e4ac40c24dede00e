"""`--casadi`: C source that offers each exported function, with two orders of derivatives, to `casadi.external`.

CasADi finds the derivatives of a function `f` by their names, `fwd1_f` and `adj1_f`, and theirs in the same way. From
those it makes Jacobians, Hessians and products with several directions. `runtime/casadi.h` has the fixed part.
"""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from adcc.codegen.c_types import C_SCALARS
from adcc.codegen.header import header_text
from adcc.codegen.identifiers import Scope, identifier
from adcc.codegen.interface import Interface
from adcc.codegen.layout import held, parts
from adcc.codegen.linker import Linked, linked_source
from adcc.codegen.naming import FunctionNames, Names
from adcc.codegen.target import Target
from adcc.ir.signature import ArraySpec, Leaf, ListSpec, Parameter, ScalarSpec, Signature, Spec, TupleSpec, is_active
from adcc.ir.source import CompileError

CASADI_MODES = ("jvp", "hvp")


class _Recipe(NamedTuple):
    """A function of CasADi's. Its inputs and outputs come in groups, each shaped like the arguments (its name ends in
    x) or like the result (y). CasADi also passes the outputs of what it differentiates (out_), which are not needed.
    """

    inputs: str
    outputs: str
    steps: tuple[str, ...]  # a mode, then the groups that follow its `result`; it writes the last


# There is no fwd1_fwd1_, which would take an `hvp` for each element of the result. CasADi gets it from adj1_fwd1_.
_RECIPES = {
    "": _Recipe("x", "y", ("primal y",)),
    "fwd1_": _Recipe("x out_y fwd_x", "fwd_y", ("jvp fwd_x fwd_y",)),
    "adj1_": _Recipe("x out_y adj_y", "adj_x", ("vjp adj_y adj_x",)),
    "fwd1_adj1_": _Recipe(
        "x out_y adj_y out_adj_x fwd_x fwd_out_y fwd_adj_y",
        "fwd_adj_x",
        ("hvp adj_y fwd_x fwd_adj_x", "vjp fwd_adj_y fwd_adj_x"),
    ),
    "adj1_fwd1_": _Recipe(
        "x out_y fwd_x out_fwd_y adj_fwd_y",
        "adj_x adj_out_y adj_fwd_x",
        ("hvp adj_fwd_y fwd_x adj_x", "vjp adj_fwd_y adj_fwd_x"),
    ),
    "adj1_adj1_": _Recipe(
        "x out_y adj_y out_adj_x adj2_adj_x",
        "adj2_x adj2_out_y adj2_adj_y",
        ("hvp adj_y adj2_adj_x adj2_x", "jvp adj2_adj_x adj2_adj_y"),
    ),
}
_FIXED = (files("adcc.runtime") / "casadi.h").read_text(encoding="utf-8")
_QUERIES = re.findall(r"NAME##(\w+)", _FIXED)  # what CasADi asks about a function: _n_in, _work and so on


class _Port(NamedTuple):
    name: str
    leaf: Leaf
    slot: int  # where it starts in the work vector
    size: int  # there
    dense: bool  # or else it has no entries
    otherwise: float


def casadi_adapter(interface: Interface, target: Target) -> Linked:
    names = (order + interface.symbol(function, "casadi") for function in interface.functions for order in _RECIPES)
    exports = [name + query for name in names for query in ("", *_QUERIES)]
    return linked_source("casadi.c", _adapter_text(interface), exports, target)


def _adapter_text(interface: Interface) -> str:
    names, blocks = Names(interface), [header_text(interface), _FIXED]
    for function in names.functions:
        signature, name = function.function.signature, f"{function.symbol}_casadi"
        _refuse_unfit(signature)
        if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
            hint = "it takes a letter first, and no two _ in a row; rename the function, or choose another --prefix"
            raise CompileError(f"CasADi does not accept the name {name}", signature.span, hint=hint)
        if taken := names.scope.taken & {name + query for query in ("", *_QUERIES)}:
            message = f"--casadi needs the C name {min(taken)}, which is taken"
            raise CompileError(message, signature.span, hint="rename the function or the class that has it")
        for order, recipe in _RECIPES.items():
            blocks += _Adapter(names, function, recipe).definitions(order + name, interface.prefix)
    return "\n\n".join(blocks) + "\n"


def _refuse_unfit(signature: Signature) -> None:
    """CasADi's functions are pure, and take and give matrices whose sizes it asks for when it loads them."""

    def refuse(problem: str, hint: str) -> CompileError:
        return CompileError(f"--casadi: {problem}", signature.span, hint=f"{hint}, or leave it out with --export")

    given = [part for parameter in signature.parameters for part in parts(parameter.spec, parameter.name)]
    for part in [*given, *parts(signature.result, "the result")]:
        name, spec = part.name, part.spec
        if isinstance(spec, ListSpec):
            raise refuse(f"{name} is a list", "give the function a tuple or an array instead")
        if spec.written or spec.rebound:
            raise refuse(f"the function changes its argument {name}", "let it change a copy and return that")
        if isinstance(spec, ArraySpec) and len(spec.extents) > 2:
            raise refuse(f"{name} has more than two axes", "let the function reshape from or to a matrix")
        if isinstance(spec, ArraySpec) and not all(isinstance(extent, int) for extent in spec.extents):
            fix = "fixed extents, as in f64[3]" if part in given else "a fixed shape, as in `return y.reshape(3)`"
            raise refuse(f"the size of {name} is not known at build time", f"give the function {fix}")
    if signature.result is None:
        raise refuse("the function has no result", "let it return something")


class _Adapter:
    """One recipe, for one exported function."""

    def __init__(self, names: Names, function: FunctionNames, recipe: _Recipe) -> None:
        self.declarations, self.function, self.recipe = names.types.declarations, function, recipe
        self.signature = signature = function.function.signature
        assert signature.result and function.result
        self.sides = {
            "x": list(zip(signature.parameters, function.parameters, strict=True)),
            "y": [(Parameter("result", signature.result), function.result)],
        }
        self.work, self.port_names, self.variables = 0, set[str](), Scope()
        self.groups = {group: list(self.ports(group)) for group in f"{recipe.inputs} {recipe.outputs}".split()}

    def ports(self, group: str) -> Iterator[_Port]:
        for parameter, _ in self.sides[group[-1]]:
            for part in parts(parameter.spec, parameter.name):
                assert not isinstance(part.spec, ListSpec)
                dense = len(group) == 1 or (part.spec.active and "out_" not in group)
                size = math.prod(_shape(part.spec)) * dense
                otherwise = _default(parameter.default, part.path) if group == "x" else 0
                yield _Port(self.port_name(group, part.name), part.spec, self.work, size, dense, otherwise)
                self.work += size

    def port_name(self, group: str, part: str) -> str:
        # CasADi reads a name such as adjusted_x as adj, a number and _x, and fails on the number.
        name = group[:-1] + re.sub(r"^(?=(fwd|adj)[^_]*_)", "in_", identifier(part, "argument"))
        while name in self.port_names:
            name += "_"
        self.port_names.add(name)
        return name

    def definitions(self, name: str, prefix: str) -> Iterator[str]:
        ports = [port for group in self.groups.values() for port in group]
        inputs = sum(len(self.groups[group]) for group in self.recipe.inputs.split())
        place = "".join(f"\\{byte:03o}" for byte in self.signature.span.place.encode(errors="replace"))
        yield "\n".join(
            [
                f"static adcc_status body_{name}(adcc_context *ctx, double *w) {{",
                *(f"    {line}" for line in self.body()),
                "}",
                f"static const casadi_port ports_{name}[] = {{",
                *(f"    {_port_text(port)}," for port in ports),
                "};",
                f'static const casadi_function about_{name} = {{"{place}", {inputs}, {len(ports) - inputs},',
                f"    {self.work}, ports_{name}, body_{name}, {prefix}_context_free}};",
                f"CASADI_EXPORT({name}, about_{name})",
            ]
        )

    def body(self) -> Iterator[str]:
        """The outputs start as zeros, which is all there is to the derivatives of a function that has none."""
        differentiable = "hvp" in self.signature.modes
        yield "adcc_status status = ADCC_OK;"
        for position, step in enumerate(self.recipe.steps if differentiable else ["primal y"] * ("y" in self.groups)):
            mode, *read, written = step.split()
            before, after = list[str](), list[str]()
            operands = [each for group in ("x", *read) for each in self.operands(group, before, None)]
            operands.insert(len(self.signature.parameters), "" if mode == "primal" else "NULL")
            operands += self.operands(written, before, after)
            symbol = self.function.symbol + ("" if mode == "primal" else f"_{mode}")
            call = f"if ((status = {symbol}(ctx, {', '.join(filter(None, operands))})) != ADCC_OK) return status;"
            # A second step is linear in what it reads, which is mostly zero in a Hessian.
            ports = self.groups[read[0]] if position else []
            yield f"if (casadi_any(w + {ports[0].slot}, {sum(port.size for port in ports)})) {{" if ports else "{"
            yield from (f"    {line}" for line in [*before, call, *after])
            yield "}"
        yield "return status;"

    def operands(self, group: str, before: list[str], after: list[str] | None) -> Iterator[str]:
        """The C arguments for a group. Statements go to `before`, and to `after` if the call writes the group."""
        derivative, ports = len(group) > 1, iter(self.groups[group])
        for parameter, types in self.sides[group[-1]]:
            spec = parameter.spec
            own = [next(ports) for _ in parts(spec)]
            if derivative and not is_active(spec):
                continue
            type, variable = types.derivative if derivative else types.value, self.variables.new(f"v_{group}")
            before.append(f"{type} {variable} = {{0}};")
            members = self.members(spec, type, variable, derivative)
            for member, port in zip(members, (port for port in own if port.dense), strict=True):
                at = f"({C_SCALARS[port.leaf.type]} *)(w + {port.slot})"
                if isinstance(port.leaf, ArraySpec):
                    before.append(f"{member}.data = {at};")
                    before += (f"{member}.shape[{k}] = {extent};" for k, extent in enumerate(port.leaf.extents))
                    continue
                before.append(f"{member} = *{at};")
                if after is not None:
                    after.append(f"*{at} = {member};")
            yield variable if isinstance(spec, ScalarSpec) and after is None else f"&{variable}"

    def members(self, spec: Spec, type: str, path: str, derivative: bool) -> Iterator[str]:
        """The C expression of each leaf, or of each active leaf in a derivative."""
        if derivative and not is_active(spec):
            return
        if not isinstance(spec, TupleSpec):
            yield path
            return
        for member, position in zip(self.declarations[type].members, held(spec, derivative), strict=True):
            member_type, name = member.split()
            yield from self.members(spec.items[position], member_type, f"{path}.{name}", derivative)


def _shape(leaf: Leaf) -> tuple[int, int]:
    """A vector is a column."""
    extents = [extent for extent in leaf.extents if isinstance(extent, int)] if isinstance(leaf, ArraySpec) else []
    rows, columns, *_ = *extents, 1, 1
    return rows, columns


def _default(default: Any, path: tuple[int, ...]) -> float:
    """CasADi fills an input that is left out with one number. NaN stands for a default that has several."""
    if default is inspect.Parameter.empty:
        return 0
    for position in path:
        default = default[position]
    distinct = np.unique(default)
    return float(distinct[0]) if len(distinct) == 1 else math.nan


def _port_text(port: _Port) -> str:
    rows, columns = _shape(port.leaf)
    sparsity = f"[]){{{rows}, {columns}, 1}}" if port.dense and port.size else f"[{columns + 3}]){{{rows}, {columns}}}"
    otherwise = float(port.otherwise).hex().replace("nan", "NAN").replace("inf", "INFINITY")
    fields = [f'"{port.name}"', f"(const casadi_int{sparsity}", f"CASADI_{port.leaf.type.name}", str(port.slot)]
    return f"{{{', '.join([*fields, str(port.leaf.active).lower(), otherwise])}}}"
