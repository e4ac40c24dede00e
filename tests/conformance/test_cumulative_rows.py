import numpy as np
from table import checks_of, ranks, row

ROWS = [
    row(lambda a: np.cumsum(a), *ranks()),
    row(lambda a: a.cumsum(axis=-1), *ranks(1, 2, 3)),
    row(lambda a: np.cumprod(a, axis=0), *ranks(1, 2, 3)),
    row(lambda a: a.cumprod(), *ranks()),
]
test_rows = checks_of(ROWS)
