"""adcc compiles Python and NumPy models to gradient libraries. Importing it loads neither LLVM nor the compiler."""

from typing import TYPE_CHECKING

from adcc.annotations import Const, f32, f64, i32, i64
from adcc.decorators import checkpoint, export, jit, prange, stop_gradient
from adcc.derivatives import grad, jvp, vjp
from adcc.errors import UsageError
from adcc.external import extern
from adcc.libraries import build, load
from adcc.rules import custom, inactive

if TYPE_CHECKING:
    from adcc.ir.source import CompileError, CompileWarning, InternalError

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "CompileWarning",
    "Const",
    "InternalError",
    "UsageError",
    "build",
    "checkpoint",
    "custom",
    "export",
    "extern",
    "f32",
    "f64",
    "grad",
    "i32",
    "i64",
    "inactive",
    "jit",
    "jvp",
    "load",
    "prange",
    "stop_gradient",
    "vjp",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name not in ("CompileError", "CompileWarning", "InternalError"):
            raise AttributeError(f"module 'adcc' has no attribute {name!r}")
        from adcc.ir import source

        return getattr(source, name)
