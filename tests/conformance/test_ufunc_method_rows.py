import numpy as np
import pytest
from running import translated
from table import checks_of, floats, ranks, row

from adcc.ir.source import CompileError

MASK = np.array([True, False, True, True])
M = floats(3, 4)

ROWS = [
    row(lambda a, b: np.subtract.outer(a, b), (1.5, 2), ([1.0, 2.0], floats(3)), (floats(2, 3), floats(4))),
    row(lambda a, b: np.maximum.outer(a, b, dtype=float), (floats(2), floats(3))),
    row(lambda a: np.add.reduce(a), *ranks(0, 1, 2)),
    row(lambda a: np.multiply.reduce(a, (0, 2), keepdims=True), *ranks(3)),
    row(lambda a: np.minimum.reduce(a, axis=1), M),
    row(lambda a: np.maximum.reduce([a, 2 * a, -a]), floats(3)),
    row(lambda a: np.subtract.reduce(a, -1), *ranks(1, 2)),
    row(lambda a: np.divide.reduce(a), floats(3, low=1)),
    row(lambda a: np.logaddexp.reduce(a, axis=None), *ranks(1, 2)),
    row(lambda a: np.hypot.reduce(a, 1, where=a > 0, initial=1), M),
    row(lambda a: (np.logical_and.reduce(a > -1), np.logical_xor.reduce(a)), M),
    row(lambda a: (np.gcd.reduce(a), np.bitwise_and.reduce(a)), np.array([-12, 18, 30], np.int32)),
    row(lambda a: np.maximum.accumulate(a), *ranks(1, 2)),
    row(lambda a: (np.add.accumulate(a > 0, 1), np.logaddexp.accumulate(a, axis=-1)), M),
    row(lambda a, i: np.add.reduceat(a, i), (floats(5), np.array([5])), (floats(5, 2), np.array([0, 3, 1, 1]))),
    row(lambda a: np.maximum.reduceat(a, [0, 2], axis=1), M),
    row(lambda a, i, b: np.add.at(a, i, b), (M, [3], 1), (M, [0, 1], M), (M, np.array([2, 0, -1]), floats(3, 4))),
    row(lambda a, b: np.subtract.at(a, (slice(1, None), [0, 3, 0]), b), (M, floats(3))),
    row(lambda a: np.add.at(a, [1, 2, 1], a[:3]), floats(4)),
    row(lambda a, i: np.add.at(a, i, 0.6), (np.array([-2, 1]), np.array([0, 0, 1]))),
    row(lambda a, b: np.maximum.at(a, ([0, 0, 1], [1, 1, 2]), b), (M, floats(3))),
    row(lambda a: (np.multiply.at(a, a > 0, 2), np.sin.at(a, [0, 0]), np.add.at(a, 1, 1))[0], M),
    row(lambda a: (a.sum(1, where=MASK), np.prod(a, where=a > 0)), M),
    row(lambda a: np.mean(a, 0, where=a > -1.9, keepdims=True), M),
    row(lambda a: (a.max(1, where=a < 0, initial=-9), np.min(a, where=a > 0, initial=9)), M),
    row(lambda a: (np.any(a > 0, 1, where=MASK), np.all(a > 0, 0, where=a > -1)), M),
    row(
        lambda a, b: np.divide(a, b, out=np.zeros(a.shape), where=b != 0),
        (M, np.array([1.0, 0, 2, 3]) * MASK),
        without=("derivatives",),
    ),  # it jumps where b is 0
    row(lambda a: np.multiply(a, a, out=a, where=a > 0), M),
    row(lambda k: np.power(2, k, out=np.zeros_like(k), where=k >= 0), np.array([3, -1, 0])),
]
test_rows = checks_of(ROWS)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda a: np.sqrt(a, where=a > 0), "unset"),
        (lambda a: np.sum(a, where=a), "booleans"),
        (lambda a: np.max(a, where=a > 0), "to start from"),
        (lambda a: np.subtract.reduce(a, None), "order of the terms"),
        (lambda a: np.sin.reduce(a), "has no reduce"),
    ],
)
def test_refusals(f, message):
    with pytest.raises(CompileError, match=message):
        translated(f, M)
