"""adcc compiles Python and NumPy models to gradient libraries. Importing it loads neither LLVM nor the compiler."""

from adcc.annotations import Const, f32, f64, i32, i64
from adcc.decorators import export, stop_gradient

__version__ = "0.1.0"
__all__ = ["Const", "export", "f32", "f64", "i32", "i64", "stop_gradient"]
