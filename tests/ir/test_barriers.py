"""What is there only for differentiation leaves no trace."""

import numpy as np
from backends import compiled
from checking import gradients
from rewriting import count


def test_only_the_derivative_looks_for_the_place_of_a_maximum():
    x = np.array([1.0, 3.0, -2.0, 3.0, 0.0])
    modes = compiled(lambda x: np.max(x), x).modes
    assert (count(modes["primal"], "min"), count(modes["vjp"], "min")) == (0, 1)
    np.testing.assert_array_equal(gradients(lambda x: np.max(x), x), [[0, 1, 0, 0, 0]])
