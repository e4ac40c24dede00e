"""The modes that are built on request. Their modules, C functions, declarations and bindings all follow this table."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from adcc.codegen.forward_wrappers import ForwardWrapper
from adcc.codegen.sparse_wrappers import SparseWrapper
from adcc.ir.nodes import Function
from adcc.ir.signature import Compiled, Signature, is_active

ALWAYS = ("primal", "grad", "vjp", "augmented", "reverse")


class Mode(NamedTuple):
    modules: tuple[str, ...]  # those that its wrapper may call, of `ad.products.MAKERS`
    wrapper: Callable[[Compiled, dict[str, str]], Function]  # given the symbol of each module's entry
    groups: tuple[str, ...]  # of C parameters, after the result; the header and the loader each spell them out
    about: str  # in the header
    options: tuple[str, ...]  # of the Python method, which calls `_NAME(*options, *arguments)`
    doc: str
    needs_floats: bool = True  # it is left out unless both the result and some parameter are active
    finder: Callable[[Compiled, dict[str, str]], Function] | None = None  # the wrapper of a sparse mode's NAME_pattern


MODES = {
    "jvp": Mode(
        ("jvp",),
        ForwardWrapper.around(ForwardWrapper.jvp),
        ("tangents", "final_tangents"),
        "The function and its Jacobian-vector product. Each t_ of an argument is only read, and NULL is zero.\n"
        "t_result, and t_final_ of an argument that the function changes, are delivered as results are.",
        ("tangents", "finals", "wrt"),
        "The value and its tangent, for `tangents` by parameter. One that is left out, or not in `wrt`, is zero.\n\n"
        "A dict given as `finals` receives the tangent of each argument that the function changes.",
        needs_floats=False,
    ),
    "jacobian": Mode(
        ("jacobian",),
        ForwardWrapper.around(ForwardWrapper.jacobian),
        ("matrices",),
        "The function and its Jacobian. Each d_ is a result with a row for each float of the result, and a column\n"
        "for each of its argument.",
        ("wrt",),
        "The Jacobians, of shape `result.shape + argument.shape`, packed as gradients are.",
    ),
    "hvp": Mode(
        ("hvp",),
        ForwardWrapper.around(ForwardWrapper.hvp),
        ("seed", "tangents", "shadows"),
        "The function, and the Hessian of seed . result times the t_, of which NULL is zero. Sets each d_.",
        ("tangents", "seed", "wrt"),
        "The Hessian of `seed . result` times the `tangents`, shaped like the gradient.",
    ),
    "hessian": Mode(
        ("hessian",),
        ForwardWrapper.around(ForwardWrapper.hessian),
        ("seed", "matrices"),
        "The function, and the Hessian of seed . result. Each d_ is a result with a column for each float of its\n"
        "argument, and a row for each of all the arguments whose d_ is not NULL.",
        ("seed", "wrt"),
        "The Hessian of `seed . result`. With several parameters, `.x.y` is the block of shape `x.shape + y.shape`.",
    ),
    "sparse_jacobian": Mode(
        (),
        SparseWrapper.of("sparse_jacobian", SparseWrapper.fill),
        ("entries",),
        "The function, and the pattern->nonzeros entries of its Jacobian.\n"
        "Gives ADCC_PATTERN_CHANGED, and writes nothing, if the pattern lacks an entry that these arguments need.",
        ("wrt",),
        "The Jacobians as SciPy CSR arrays of shape `(result.size, argument.size)`, packed as gradients are.",
        finder=SparseWrapper.of("sparse_jacobian", SparseWrapper.find),
    ),
    "sparse_hessian": Mode(
        (),
        SparseWrapper.of("sparse_hessian", SparseWrapper.fill),
        ("seed", "entries"),
        "The function, and the pattern->nonzeros entries of the Hessian of seed . result, in both triangles.\n"
        "Gives ADCC_PATTERN_CHANGED, and writes nothing, if the pattern lacks an entry that these arguments need.",
        ("seed", "wrt"),
        "The Hessian of `seed . result` as a SciPy CSR array. With several parameters, `.x.y` is one block.",
        finder=SparseWrapper.of("sparse_hessian", SparseWrapper.find),
    ),
}


def suffixes(signature: Signature) -> list[str]:
    """Of the C functions that its modes on request add."""
    finders = [f"{mode}_pattern" for mode in signature.modes if MODES[mode].finder]
    return [*signature.modes, *finders, *["pattern_free"] * bool(finders)]


def applicable(signature: Signature) -> tuple[str, ...]:
    """Of the modes that were asked for, once the result is known."""
    has_floats = is_active(signature.result) and is_active(signature.arguments)
    return tuple(
        name for name, mode in MODES.items() if name in signature.modes and (has_floats or not mode.needs_floats)
    )
