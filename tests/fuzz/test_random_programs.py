"""Random programs, in every mode, against CPython and its finite differences."""

from backends import Interpreted, built, compiled
from checking import check_on, noting
from differences import Inconclusive
from programs import generate

_NAIVE_EVERY = 8  # the second plan doubles the cost of a program
_FORWARD_EVERY = 4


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
            jvp = program.seed % _FORWARD_EVERY == 1
            backends = [Interpreted(compiled(f, *program.arguments, naive=naive, jvp=jvp)) for naive in plans]
            differentiated.append(compare(backends, f, program.arguments))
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


def assert_few_escape(differentiated):
    """Loose enough that no run of seeds meets it by chance."""
    assert differentiated.count(False) <= 3 + len(differentiated) // 4, "too many programs raise or are not smooth"
