"""Random programs, in every mode, against CPython and its finite differences."""

import copy

import numpy as np
from backends import Interpreted, active_items, built, compiled
from checking import check_on, noting
from differences import Inconclusive
from programs import generate

_NAIVE_EVERY = 8  # the second plan doubles the cost of a program
_FORWARD_EVERY = 4
_HESSIAN_EVERY = 16


def pytest_generate_tests(metafunc):
    option, size = ("fuzz_llvm", 8) if metafunc.function is test_in_a_library else ("fuzz", 20)
    first = metafunc.config.getoption("fuzz_seed")
    seeds = range(first, first + metafunc.config.getoption(option))
    chunks = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    metafunc.parametrize("seeds", chunks, ids=[f"{chunk[0]}-{chunk[-1]}" for chunk in chunks])


def test_on_the_interpreter(seeds, tmp_path):
    differentiated = []
    for program in map(generate, seeds):
        with noting(str(program)):
            f = program.load(tmp_path)
            plans = [False, True] if program.seed % _NAIVE_EVERY == 0 else [False]
            modes = {"jvp": program.seed % _FORWARD_EVERY == 1, "hessian": program.seed % _HESSIAN_EVERY == 5}
            backends = [Interpreted(compiled(f, *program.arguments, naive=naive, **modes)) for naive in plans]
            differentiated.append(compare(backends, f, program.arguments))
            if differentiated[-1] and "hessian" in backends[0].modes:
                assert_symmetric_hessian(backends[0], program.arguments)
    assert_few_escape(differentiated)


def test_in_a_library(seeds, tmp_path):
    programs = list(map(generate, seeds))
    models, functions, differentiated = [program.load(tmp_path) for program in programs], [], []
    for program, f in zip(programs, models, strict=True):
        with noting(str(program)):
            functions.append(compiled(f, *program.arguments))
    with noting("\n\n".join(["in the build of these programs:", *map(str, programs)])):
        natives = built(functions, tmp_path)
    for program, f, function, native in zip(programs, models, functions, natives, strict=True):
        with noting(str(program)):
            differentiated.append(compare([Interpreted(function), native], f, program.arguments))
    assert_few_escape(differentiated)


def compare(backends, f, arguments):
    """Whether finite differences confirmed the gradient. Results, errors and modes are compared in any case."""
    try:
        return check_on(backends, f, *arguments)
    except Inconclusive:
        return False


def assert_symmetric_hessian(backend, arguments):
    signature, random = backend.signature, np.random.default_rng(0)
    results = active_items(signature.result, backend.primal(copy.deepcopy(arguments)))
    size = sum(map(np.size, active_items(signature.arguments, arguments)))
    u, v = directions = random.uniform(-1, 1, (2, size))
    hu, hv = backend.hessian_times(copy.deepcopy(arguments), [np.cos(item) for item in results], directions)
    single = any(leaf.type.size == 4 for leaf in backend.active)
    assert abs(v @ hu - u @ hv) <= (1e-4 if single else 1e-10) * (1 + np.abs(hu).sum() + np.abs(hv).sum()) < np.inf


def assert_few_escape(differentiated):
    """Loose enough that no run of seeds meets it by chance."""
    assert differentiated.count(False) <= 3 + len(differentiated) // 4, "too many programs raise or are not smooth"
