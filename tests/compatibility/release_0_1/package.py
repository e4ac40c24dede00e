"""NEVER EDIT. The package and the command of adcc 0.1. Every later release must take all that these take."""

import pathlib

import numpy as np

import adcc


class Functions:
    """Those of `adcc`. A later one may have more parameters, with defaults."""

    def build(
        model,
        output=None,
        *,
        export=(),
        wrt=None,
        modes=(),
        prefix=None,
        cpu=None,
        target=None,
        link=(),
        emit=(),
        depfile=None,
        extension=False,
        casadi=False,
        debug=False,
    ): ...
    def load(library): ...
    def export(function=None, /, *, wrt=None, modified_between=None, modes=()): ...
    def jit(function=None, /): ...
    def custom(function): ...
    def inactive(function): ...
    def extern(symbol): ...
    def stop_gradient(x): ...
    def prange(*bounds): ...
    def checkpoint(steps, snapshots=None): ...
    def grad(f, /): ...
    def vjp(f, /, *args): ...
    def jvp(f, args, tangents): ...


COMMAND_LINES = [
    "-h",
    "--help",
    "--version",
    "--cmake-dir",
    "-q build m.py",
    "--verbose build m.py --quiet",
    "build m.py -v -o libg.so --export f --export g --wrt a,b.c --mode jvp,hvp --prefix p --cpu portable",
    "build m.py --output libg.a --target aarch64-linux-gnu --link m --link a.c --emit ir,llvm,asm --depfile g.d",
    "build m.py --extension --casadi --debug",
    "check m.py --args a.npz --export f --export g --wrt a,b --mode jvp --link m --rtol 1e-4 --strict -q",
    "explain m.py --export f --export g --wrt a,b --cpu native --json",
    "completion bash",
    "completion zsh",
    "completion fish",
]


def building(folder):
    model = folder / "cube.py"
    model.write_text("def f(x: float): return x * x * x\n")
    built = adcc.build(model, folder / "libcube.so", emit=["ir", "llvm", "asm"])
    assert isinstance(built.library, pathlib.Path) and built.extension is None
    assert (built.header.name, built.bindings.name) == ("cube.h", "cube_bindings.py")
    assert all((folder / name).exists() for name in ("cube.ir", "cube.ll", "cube.s"))
    assert adcc.load(built.library).f.grad(2.0) == 12
    np.testing.assert_raises(adcc.UsageError, adcc.build, model, built.library, wrt=["nothing"])
    np.testing.assert_raises(adcc.CompileError, adcc.build, folder / "absent.py", built.library)
    assert issubclass(adcc.CompileWarning, Warning) and adcc.__version__


def compiling_on_demand(folder):
    @adcc.jit(wrt="x", modified_between=(), modes=(), cpu="native", link=())
    def f(x: float, k: float):
        return k * x * x

    assert f(3.0, 2.0) == 18 and f.grad(3.0, k=2.0) == 12 == f.reverse(f.augmented(3.0, 2.0)[1])
    assert f.compiled(3.0, 2.0).vjp(3.0, 2.0, seed=2.0) == (18, 24) and f.tape_layout.size
    methods = "value_and_grad vjp jvp jacobian hvp hessian sparse_jacobian sparse_hessian objective least_squares ode"
    assert all(callable(getattr(f, name)) for name in [*methods.split(), "torch", "jax"])


USES = [building, compiling_on_demand]
