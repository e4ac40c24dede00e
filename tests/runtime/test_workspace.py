"""The runtime's memory and error functions, called as generated code calls them."""

import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files

import cffi
import llvmlite.binding as llvm
import pytest

RUNTIME = files("adcc.runtime")
HEADER = (RUNTIME / "adcc.h").read_text()
PLAIN_HEADER = HEADER.replace(" ADCC_PADDED", "").replace("sizeof(void *)", "8")  # as cffi can read it
ABSURD = [2**46, 2**63, 2**64 - 16, 2**64 - 1]

ffi = cffi.FFI()
ffi.cdef(re.search(r"typedef struct adcc_context.*adcc_context;", PLAIN_HEADER, re.DOTALL).group())
ffi.cdef("""
    extern long mallocs, live; extern size_t malloc_limit;
    void enter(void *, adcc_context *); int leave(void *, int); void fail(void *, char *, char *, ...);
    char *allocate(void *, size_t); void retain(void *, void *); void release(void *, void *);
    size_t dying_bytes(void *, void *);
    char *allocate_tape(void *, size_t); void *take_tape(void *); void free_tape(void *); size_t tape_bytes(void *);
    char *allocate_result(void *, size_t);
    void context_use(adcc_context *, void *, size_t); void context_free(adcc_context *);
""")
COUNTED_MALLOC = """
#include <stdlib.h>
_Atomic long mallocs, live;
size_t malloc_limit = -1;
void *counted_malloc(size_t n) { return n > malloc_limit ? NULL : (mallocs++, live++, malloc(n)); }
void counted_free(void *p) { live--, free(p); }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    text = "".join((RUNTIME / name).read_text() for name in ("linux.ll", "segments.ll", "workspace.ll"))
    text = re.sub(r"@(malloc|free)\(", r"@counted_\1(", text).replace("define internal", "define")
    module = llvm.parse_assembly(text.replace("@adcc.", "@"))
    module.verify()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(reloc="pic", codemodel="small")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    folder = tmp_path_factory.mktemp("workspace")
    (folder / "runtime.o").write_bytes(machine.emit_object(module))
    (folder / "counted.c").write_text(COUNTED_MALLOC)
    command = ["cc", "-shared", "-fPIC", "-Wl,-Bsymbolic-functions", "runtime.o", "counted.c", "-o", "runtime.so"]
    subprocess.run(command, cwd=folder, check=True)
    return ffi.dlopen(str(folder / "runtime.so"))


@pytest.fixture
def rt(library):
    library.live, library.malloc_limit = 0, 2**32
    yield library
    assert library.live == 0


@pytest.fixture
def ctx(rt):
    context = ffi.new("adcc_context *")
    yield context
    rt.context_free(context)
    assert not any(bytes(ffi.buffer(context)))


@contextmanager
def calling(rt, context):
    call = ffi.new("char[]", b"\xee" * 2048)
    rt.enter(call, context)
    yield call
    assert rt.leave(call, 0) == 0


@contextmanager
def fixed_buffer(rt, context, size, misalignment=0):
    """Asserts that, within the block, nothing is malloc'ed and nothing around the buffer is written."""
    memory = ffi.new("char[]", size + 256)
    start = 64 + -address(memory) % 64 + misalignment
    mallocs = rt.mallocs
    rt.context_use(context, memory + start, size)
    yield
    assert rt.mallocs == mallocs
    assert not any(ffi.buffer(memory)[:start] + ffi.buffer(memory)[start + size :])


def address(pointer):
    return int(ffi.cast("uintptr_t", pointer))


class Filled:
    """Memory filled with a pattern of its own, which shows if anything else is given the same bytes."""

    def __init__(self, pointer, size, alignment):
        assert pointer != ffi.NULL and address(pointer) % alignment == 0
        self.pointer, self.pattern = pointer, (random.randbytes(4) * (size // 4 + 1))[:size]
        ffi.memmove(pointer, self.pattern, size)

    def intact(self):
        return ffi.buffer(self.pointer, len(self.pattern))[:] == self.pattern


@dataclass
class Outcome:
    results: list[Filled]
    records: list[Filled]
    tape: object


def random_call(rt, context, seed, *, results=False, tape=False):
    """Makes one call, whose requests depend only on `seed`."""
    rng = random.Random(seed)
    blocks, kept, records = [], [], []
    largest = rng.choice([6, 11, 16])
    with calling(rt, context) as call:
        for _ in range(rng.randrange(1, 80)):
            size, action = int(2 ** rng.uniform(0, largest)) - 1, rng.random()
            if action < 0.4:
                blocks.append(Filled(rt.allocate(call, size), size, 64))
            elif action < 0.7 and blocks:
                block = blocks.pop(rng.randrange(len(blocks)))
                assert block.intact() and rt.dying_bytes(call, block.pointer) == len(block.pattern)
                rt.release(call, block.pointer)
            elif action < 0.75 and results:
                kept.append(Filled(rt.allocate_result(call, size), size, 64))
            elif tape:
                records.append(Filled(rt.allocate_tape(call, size), size, 64 if size >= 256 else 16))
        assert all(block.intact() for block in blocks)
        return Outcome(kept, records, rt.take_tape(call))


def random_calls(rt, context, seeds, *, tapes):
    """Makes a call per seed, keeps all the tapes alive until the end, and returns their bytes."""
    outcomes = []
    for seed in seeds:
        outcomes.append(random_call(rt, context, seed, results=seed % 3 > 0, tape=tapes))
        assert all(result.intact() for outcome in outcomes[-2:] for result in outcome.results)
    assert all(record.intact() for outcome in outcomes for record in outcome.records)
    total = sum(rt.tape_bytes(outcome.tape) for outcome in outcomes)
    for outcome in outcomes:
        rt.free_tape(outcome.tape)
    return total


@pytest.mark.parametrize(
    ("compiler", "start"), [("cc -xc -std=c99", "{0}"), ("cc -xc -std=c11", "{0}"), ("c++ -xc++ -std=c++11", "{}")]
)
def test_header(compiler, start):
    def compiles(condition):
        source = f"{HEADER}{HEADER}adcc_context ctx = {start};\nADCC_STATIC_ASSERT({condition}, holds);\n"
        command = [*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-"]
        return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0

    assert compiles("ADCC_BAD_ARGUMENT == 8") and not compiles("ADCC_OK == 1")


def test_failure_leaves_a_message_until_the_next_success(rt, ctx):
    call, name = ffi.new("char[2048]"), ffi.new("char[]", b"IndexError")
    for context in (ffi.NULL, ctx):
        rt.enter(call, context)
        rt.allocate(call, 100), rt.allocate_tape(call, 100)
        rt.fail(
            call, name, b"%lld %g %s", ffi.cast("long long", -5), ffi.cast("double", 0.5), ffi.new("char[]", b"x" * 600)
        )
        assert rt.leave(call, 2) == 2
    assert ctx.exception == name and ffi.string(ctx.message) == b"-5 0.5 ".ljust(511, b"x")
    with calling(rt, ctx):
        pass
    assert ctx.exception == ffi.NULL and ffi.string(ctx.message) == b""


def test_idle_call_needs_nothing(rt, ctx):
    with calling(rt, ctx) as call:
        assert rt.take_tape(call) == ffi.NULL
    assert rt.live == ctx.peak_bytes == rt.tape_bytes(ffi.NULL) == 0
    rt.free_tape(ffi.NULL), rt.context_free(ffi.NULL), rt.context_use(ffi.NULL, ffi.NULL, 0)


def test_without_a_context_only_the_tape_survives(rt):
    outcome = random_call(rt, ffi.NULL, 5, tape=True)
    assert outcome.records and all(record.intact() for record in outcome.records)
    rt.free_tape(outcome.tape)
    with calling(rt, ffi.NULL) as call:
        assert rt.allocate_result(call, 8) == ffi.NULL


def test_block_is_reused_after_its_last_release(rt, ctx):
    with calling(rt, ctx) as call:
        block = rt.allocate(call, 40)
        assert rt.allocate(call, 48) == block + 64
        rt.allocate(call, 10**6)  # leaves `block` in an older chunk
        rt.retain(call, block)
        assert rt.dying_bytes(call, block) == 0
        rt.release(call, block)
        assert rt.dying_bytes(call, block) == 40 and rt.allocate(call, 40) != block
        rt.release(call, block)
        assert rt.allocate(call, 0) == block


def test_large_blocks_are_staggered_within_pages(rt, ctx):
    with fixed_buffer(rt, ctx, 2**21), calling(rt, ctx) as call:
        assert len({address(rt.allocate(call, 2**16)) % 4096 for _ in range(16)}) == 16


def test_foreign_pointers_are_left_alone(rt, ctx):
    def check():
        with calling(rt, ctx) as call:
            rt.release(call, ffi.NULL)
            rt.allocate(call, 8), rt.allocate(call, 10**4)
            areas = [Filled(allocate(call, 128), 128, 16) for allocate in (rt.allocate_tape, rt.allocate_result)]
            for pointer in [ffi.NULL, ffi.cast("void *", 64), *(area.pointer + 64 for area in areas)]:
                for operation in (rt.retain, rt.release, rt.dying_bytes):
                    assert not operation(call, pointer)
                    assert all(area.intact() for area in areas)

    check()
    with fixed_buffer(rt, ctx, ctx.peak_bytes):
        check()


@pytest.mark.parametrize("name", ["allocate", "allocate_tape", "allocate_result"])
def test_impossible_requests_fail_and_empty_ones_do_not(rt, ctx, name):
    allocate = getattr(rt, name)
    with calling(rt, ctx) as call:
        for size in [*ABSURD, 2**46 - 1] * 2:
            assert allocate(call, size) == ffi.NULL
            assert allocate(call, 0) != ffi.NULL
    assert ctx.peak_bytes < 4096


def test_arena_settles_for_less_when_memory_is_short(rt, ctx):
    rt.malloc_limit = 2**20
    with calling(rt, ctx) as call:
        assert all(rt.allocate(call, 2**19) != ffi.NULL for _ in range(5))


@pytest.mark.parametrize("seed", range(20))
def test_third_equal_call_does_not_malloc(rt, ctx, seed):
    random_call(rt, ctx, seed + 100, results=True)
    for _ in range(2):
        random_call(rt, ctx, seed, results=True)
    before = rt.mallocs, ctx.peak_bytes
    for _ in range(3):
        random_call(rt, ctx, seed, results=True)
    assert (rt.mallocs, ctx.peak_bytes) == before


@pytest.mark.parametrize("seed", range(40))
def test_peak_bytes_is_enough(rt, ctx, seed):
    rng = random.Random(seed)
    seeds, tapes = rng.sample(range(10**6), 8), seed % 2 == 0
    tape_bytes = random_calls(rt, ctx, seeds, tapes=tapes)
    peak = ctx.peak_bytes
    with fixed_buffer(rt, ctx, peak + tape_bytes):
        for _ in range(3):
            assert random_calls(rt, ctx, rng.sample(seeds, 8), tapes=tapes) == tape_bytes
    assert rt.live == 0 and ctx.peak_bytes == peak
    rt.context_free(ctx)
    with fixed_buffer(rt, ctx, peak + tape_bytes):
        assert random_calls(rt, ctx, seeds, tapes=tapes) == tape_bytes
    assert ctx.peak_bytes == peak


def test_peak_bytes_of_blocks_is_tight(rt, ctx):
    def succeeds():
        with calling(rt, ctx) as call:
            return all(rt.allocate(call, size) != ffi.NULL for size in (10, 5000, 70000, 300))

    assert succeeds()
    for shortfall in (1, 0):
        with fixed_buffer(rt, ctx, ctx.peak_bytes - shortfall):
            assert succeeds() == (shortfall == 0)


@pytest.mark.parametrize(("size", "misalignment"), [(0, 0), (10, 3), (63, 0), (64, 0), (127, 0), (128, 1)])
def test_tiny_buffer_gives_nothing(rt, ctx, size, misalignment):
    with fixed_buffer(rt, ctx, size, misalignment), calling(rt, ctx) as call:
        assert rt.allocate(call, 0) == rt.allocate_tape(call, 0) == rt.allocate_result(call, 0) == ffi.NULL


def test_misaligned_buffer_costs_under_a_line(rt, ctx):
    random_calls(rt, ctx, [1, 2], tapes=False)
    with fixed_buffer(rt, ctx, ctx.peak_bytes + 63, misalignment=1):
        random_calls(rt, ctx, [1, 2], tapes=False)


@pytest.mark.parametrize("sizes", [[16], [10**6, 16], [24] * 5000, [4000] * 300])
def test_tape_wastes_little(rt, ctx, sizes):
    with calling(rt, ctx) as call:
        for size in sizes:
            rt.allocate_tape(call, size)
        tape = rt.take_tape(call)
    assert sum(sizes) < rt.tape_bytes(tape) <= 1.3 * sum(size + 8 for size in sizes) + 512
    rt.free_tape(tape)


def test_holes_of_equal_tapes_are_refilled(rt, ctx):
    size = random_calls(rt, ctx, [5], tapes=True)
    rng, alive = random.Random(0), []
    with fixed_buffer(rt, ctx, ctx.peak_bytes + 6 * size):
        for _ in range(100):
            alive += [random_call(rt, ctx, 5, results=True, tape=True) for _ in range(6 - len(alive))]
            rng.shuffle(alive)
            for outcome in [alive.pop() for _ in range(rng.randint(1, 6))]:
                assert all(record.intact() for record in outcome.records)
                rt.free_tape(outcome.tape)


def test_tapes_freed_on_other_threads_give_the_whole_buffer_back(rt, ctx):
    def check_and_free(outcome):
        assert all(record.intact() for record in outcome.records)
        rt.free_tape(outcome.tape)

    block = 2**24 - 2**21 - 16
    with calling(rt, ctx) as call:
        rt.allocate(call, block)
    with fixed_buffer(rt, ctx, ctx.peak_bytes):
        with ThreadPoolExecutor(3) as pool:
            for batch in range(10):
                outcomes = (random_call(rt, ctx, 20 * batch + k, tape=True) for k in range(20))
                list(pool.map(check_and_free, outcomes))
        with calling(rt, ctx) as call:
            assert rt.allocate(call, block) != ffi.NULL


def test_tape_in_a_buffer_outlives_its_context(rt, ctx):
    with fixed_buffer(rt, ctx, 2**21):
        outcome = random_call(rt, ctx, 5, tape=True)
        rt.context_free(ctx)
        assert all(record.intact() for record in outcome.records)
        rt.free_tape(outcome.tape)


def test_tape_from_an_earlier_use_of_the_buffer_is_not_reclaimed(rt, ctx):
    memory = ffi.new("char[8192]")
    rt.context_use(ctx, memory, 8192)
    with calling(rt, ctx) as call:
        rt.allocate_tape(call, 2000)
        tape = rt.take_tape(call)
    rt.context_use(ctx, memory, 1024)
    rt.free_tape(tape)
    with calling(rt, ctx) as call:
        assert rt.allocate_tape(call, 2000) == ffi.NULL
