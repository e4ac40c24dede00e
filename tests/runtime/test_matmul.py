"""The matrix kernels against NumPy. LLVM splits vectors that are too wide, so every kind runs on any machine."""

import ctypes
import itertools
import mmap
from importlib.resources import files

import llvmlite.binding as llvm
import numpy as np
import pytest

from adcc.runtime import matmul

UNITS = [(512, 32), (256, 16), (128, 16), (128, 32)]
DTYPES = {"double": np.float64, "float": np.float32}
MATRIX = "ptr %{0}, i64 %{0}_row, i64 %{0}_col"
OPERANDS = ", ".join(["i64 %m, i64 %n, i64 %k", *map(MATRIX.format, "abc"), "i1 %add, i1 %strong_zero"])
WRAPPER = """
define zeroext i1 @product(i1 %starved, {operands}) {{
  %call = alloca %adcc.call
  %context = alloca %adcc.context
  store %adcc.context zeroinitializer, ptr %context
  call void @adcc.context_use(ptr %context, ptr null, i64 0)
  %chosen = select i1 %starved, ptr %context, ptr null
  call void @adcc.enter(ptr %call, ptr %chosen)
  %outcome = call i32 {kernel}(ptr %call, {operands})
  %ok = icmp eq i32 %outcome, 0
  call i32 @adcc.leave(ptr %call, i32 0)
  ret i1 %ok
}}
"""
LAYOUTS = {
    "rows": lambda m, n: np.empty((m, n)),
    "columns": lambda m, n: np.empty((n, m)).T,
    "padded": lambda m, n: np.empty((m, n + 3))[:, :n],
    "upside down": lambda m, n: np.empty((m, n))[::-1],
    "strided": lambda m, n: np.empty((2 * m, 3 * n))[::2, ::-3],
}


class Kernel:
    def __init__(self, element, unit):
        names = ("linux.ll", "segments.ll", "workspace.ll", "cancelling.ll")
        runtime = [(files("adcc.runtime") / name).read_text() for name in names]
        wrapper = WRAPPER.format(operands=OPERANDS, kernel=matmul.symbol(element))
        module = llvm.parse_assembly("\n".join([*runtime, *matmul.definitions(element, *unit).values(), wrapper]))
        module.verify()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        machine = llvm.Target.from_default_triple().create_target_machine(cpu, features, jit=True)
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
        passes.getModulePassManager().run(module, passes)
        self.engine = llvm.create_mcjit_compiler(module, machine)
        self.engine.finalize_object()
        flag, word = ctypes.c_bool, ctypes.c_int64
        signature = ctypes.CFUNCTYPE(flag, flag, *[word] * 12, flag, flag)
        self.function = signature(self.engine.get_function_address("product"))
        self.dtype = np.dtype(DTYPES[element])
        self.rng = np.random.default_rng(0)

    def __call__(self, a, b, c, *, add=False, strong_zero=False, starved=False):
        matrices = [word for x in (a, b, c) for word in (x.ctypes.data, *(s // x.itemsize for s in x.strides))]
        return self.function(starved, *c.shape, a.shape[1], *matrices, add, strong_zero)

    def matrix(self, m, n, layout="rows"):
        """Small integers, so that sums are exact in any order, in memory whose gaps hold NaN."""
        model = LAYOUTS[layout](m, n)
        owner = model if model.base is None else model.base
        memory = np.full(owner.size + 64, np.nan, self.dtype)
        start = 32 + (model.ctypes.data - owner.ctypes.data) // 8 if model.size else 32
        strides = [stride // 8 * self.dtype.itemsize for stride in model.strides]
        matrix = np.ndarray((m, n), self.dtype, memory, start * self.dtype.itemsize, strides)
        matrix[:] = self.rng.integers(-4, 5, (m, n))
        return matrix

    def check(self, a, b, c, *, add):
        expected = a @ b + c if add else a @ b
        if not add:
            c[:] = np.nan
        assert self(a, b, c, add=add, strong_zero=bool(self.rng.integers(2)))
        assert np.array_equal(c, expected)
        assert np.count_nonzero(~np.isnan(c.base)) == c.size


@pytest.fixture(
    scope="module", params=list(itertools.product(DTYPES, UNITS)), ids=lambda p: f"{p[0]}-{p[1][0]}x{p[1][1]}"
)
def kernel(request):
    return Kernel(*request.param)


def test_every_small_size(kernel):
    for m, n in itertools.product([0, 1, 5, 6, 7, 8, 9, 17], range(51)):
        k, layout = kernel.rng.integers(10), kernel.rng.choice(["rows", "columns"])
        for add in (False, True):
            kernel.check(kernel.matrix(m, k), kernel.matrix(k, n, layout), kernel.matrix(m, n, "padded"), add=add)


@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (13, 37, 7), (32, 48, 16), (3, 2, 0)])
def test_every_layout(kernel, m, n, k):
    for a, b, c, add in itertools.product(LAYOUTS, LAYOUTS, LAYOUTS, (False, True)):
        kernel.check(kernel.matrix(m, k, a), kernel.matrix(k, n, b), kernel.matrix(m, n, c), add=add)


@pytest.mark.parametrize(("m", "n", "k"), [(131, 401, 259), (1001, 3, 3), (3, 3, 1001), (3, 1001, 3)])
def test_several_blocks(kernel, m, n, k):
    for a, b, c in [*itertools.product(["rows", "columns"], repeat=3), ["strided"] * 3]:
        add = bool(kernel.rng.integers(2))
        kernel.check(kernel.matrix(m, k, a), kernel.matrix(k, n, b), kernel.matrix(m, n, c), add=add)


def test_broadcast_and_shared_factors(kernel):
    x = kernel.matrix(19, 19)
    factors = [x, x.T, *(np.broadcast_to(part, x.shape) for part in (x[:1], x[:, :1], x[:1, :1]))]
    for a, b in itertools.product(factors, repeat=2):
        kernel.check(a, b, kernel.matrix(19, 19), add=True)


@pytest.mark.parametrize("axis", [0, 1])
def test_adding_into_a_broadcast_matrix_sums(kernel, axis):
    a, b, c = kernel.matrix(16, 5), kernel.matrix(5, 16), np.zeros(16, kernel.dtype)
    assert kernel(a, b, np.broadcast_to(np.expand_dims(c, axis), (16, 16)), add=True)
    assert np.array_equal(c, (a @ b).sum(axis))


@pytest.mark.parametrize("strong_zero", [False, True])
@pytest.mark.parametrize(("m", "n", "k"), [(16, 48, 4), (11, 53, 9), (9, 200, 300)])
def test_zero_times_infinity(kernel, m, n, k, strong_zero):
    for layout, add in itertools.product(["rows", "columns", "strided"], (False, True)):
        a, b, c = kernel.matrix(m, k, layout), kernel.matrix(k, n), kernel.matrix(m, n, layout)
        for x in (a, b):
            x.flat[kernel.rng.choice(x.size, 3)] = np.inf, -np.inf, np.nan
        left, right = a[:, :, None], b[None]
        with np.errstate(invalid="ignore"):
            products = np.where(strong_zero & ((left == 0) | (right == 0)), 0, left * right)
            expected = products.sum(1) + add * c
        assert kernel(a, b, c, add=add, strong_zero=strong_zero)
        assert np.array_equal(c, expected, equal_nan=True)


def test_nothing_beyond_a_matrix_is_read(kernel):
    def fenced(m, n, order, at_end):
        """A matrix of ones that touches an unreadable page."""
        page = mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, 4 * page), kernel.dtype)
        for fence in (0, 3 * page):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + fence), page, 0) == 0
        inside = memory[memory.size // 4 : -memory.size // 4]
        inside[:] = 1
        return (inside[-m * n :] if at_end else inside[: m * n]).reshape((m, n), order=order)

    for (m, n, k), at_end in itertools.product([(1, 1, 1), (3, 3, 3), (9, 19, 5)], (False, True)):
        for a, b, c in itertools.product("CF", repeat=3):
            result = fenced(m, n, c, at_end)
            assert kernel(fenced(m, k, a, at_end), fenced(k, n, b, at_end), result, add=True)
            assert np.all(result == k + 1)


def test_no_workspace_is_reported(kernel):
    assert not kernel(kernel.matrix(4, 4), kernel.matrix(4, 4), kernel.matrix(4, 4), starved=True)
