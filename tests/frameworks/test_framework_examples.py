"""The examples reach the known answers."""

import re
import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def printed(capsys):
    def numbers(name):
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")
        return [float(number) for number in re.findall(r"\d+\.\d+(?:e-\d+)?", capsys.readouterr().out)]

    return numbers


def test_scipy(printed):
    assert_allclose(printed("with_scipy.py"), [2, 0.5, 2, 0.5, 0.7158, 9.186e-6, 0.2842], rtol=2e-4)


def test_torch(printed):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    (miss,) = printed("with_torch.py")
    assert miss < 0.2


def test_jax(printed):
    jax = pytest.importorskip("jax", reason="JAX is not installed")
    before = jax.config.jax_enable_x64
    try:
        assert_allclose(printed("with_jax.py"), [2, 0.5, 3, 1.5, 0.4, 2.8, 1, 0.6, 2.2], rtol=1e-3)
    finally:
        jax.config.update("jax_enable_x64", before)
