"""Models that span several files."""

import numpy as np
import pytest
from running import assert_matches_cpython, run_interpreted, translated

from adcc import CompileError
from adcc.frontend.loading import imported
from adcc.ir.interpreter import Failed

FILES = {
    "model.py": """\
import numpy
import physics.springs as springs
from physics import STIFFNESS
from numpy.linalg import norm as length

SCALE = 10.0

def energy(x, i):
    from physics.springs import pick
    return SCALE * springs.energy(x) + STIFFNESS[0] * length(x) + numpy.pi * pick(x, i)

def broken(x):
    return springs.broken(x)
""",
    "physics/__init__.py": "import numpy as np\nSTIFFNESS = np.linspace(1, 2, 3)\n",
    "physics/springs.py": """\
from . import STIFFNESS

SCALE = 0.5

def energy(x):
    return SCALE * (STIFFNESS * x) @ x

def pick(x, i):
    return x[i]

def broken(x):
    return x.tobytes()
""",
}
X = np.array([1.0, 2.0, 4.0])


@pytest.fixture
def model(tmp_path):
    (tmp_path / "physics").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    with imported(tmp_path / "model.py") as module:
        yield module


def test_each_function_sees_its_own_globals(model):
    assert_matches_cpython(model.energy, X, 1)


def test_a_failure_names_the_innermost_file(model):
    with pytest.raises(Failed, match=r"springs\.py:9: index 3 is out of bounds"):
        run_interpreted(*translated(model.energy, X, 0), X, 3)


def test_an_error_names_both_files(model):
    with pytest.raises(CompileError) as refusal:
        translated(model.broken, X)
    span = refusal.value.span
    assert (span.place, span.caller.place) == ("springs.py:12", "model.py:13")
