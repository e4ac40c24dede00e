import numpy as np
from scipy import special as sp
from table import checks_of, floats, ranks, row

EDGES = np.array([0.0, 1.0, -1.0, 2.0, -3.0, 0.5, np.inf, -np.inf, np.nan])
EXTREME = np.array([[-np.inf, -np.inf], [np.inf, 1], [np.nan, 1], [-np.inf, 2], [3, 3], [-900, 900]])
UNIT, POSITIVE = np.array([0.03, 0.2, 0.45, 0.5, 0.9]), floats(4, low=0.3, high=5)
POLES = np.array([0.0, 1.0, -1.0, 2.0, -3.0, 0.25, -1.4, np.nan])

ROWS = [
    row(lambda x: (sp.expit(x), sp.log_expit(x), sp.softplus(x)), EDGES, 0.5, np.array([-3, 0, 0.7])),
    row(lambda p: (sp.logit(p), sp.ndtri(p), sp.erfinv(p), sp.erfcinv(p)), EDGES, UNIT),
    row(lambda x: (sp.gamma(x), sp.gammaln(x), sp.digamma(x), sp.psi(-x)), EDGES, 3, POSITIVE),
    row(lambda a, b: (sp.beta(a, b), sp.betaln(a, b)), (POLES[:, None], POLES), (POSITIVE, POSITIVE[::-1] ** 3)),
    row(lambda x: (sp.erf(x), sp.erfc(x), sp.erfcx(x), sp.ndtr(x), sp.log_ndtr(x)), EDGES, np.array([-2, 0, 0.7])),
    row(lambda x, y: (sp.xlogy(x, y), sp.xlog1py(x, y)), (EDGES[:, None], EDGES), (np.arange(4.0), POSITIVE)),
    row(lambda x, y: (sp.entr(x), sp.rel_entr(x, y)), (EDGES[:, None], EDGES), (POSITIVE, 1.5)),
    row(lambda x: (sp.i0(x), sp.i1(x), sp.i0e(x), sp.i1e(x), np.i0(x)), EDGES, floats(3), without=("short axes",)),
    row(lambda x: sp.expit([x[0], 1], out=x[:2]), floats(3)),
    row(lambda x: (sp.softmax(x), sp.log_softmax(x)), *ranks(0, 2)),
    row(lambda x: (sp.softmax(x, 1), sp.log_softmax(x, axis=-1), sp.softmax(x, (0, 1))), EXTREME, floats(2, 3)),
    row(lambda x: (sp.logsumexp(x), sp.logsumexp(x, keepdims=True)), floats(2, 3), *ranks(0, 1)),
    row(lambda x: (sp.logsumexp(x, 1), sp.logsumexp(x, 0, keepdims=True)), EXTREME, floats(2, 3)),
    row(lambda x, b: sp.logsumexp(x, -1, b), (EXTREME, np.array([1.0, 0.0])), (floats(2, 3), np.arange(3.0))),
    row(
        lambda x, b: sp.logsumexp(x, 0, b, return_sign=True), (np.ones(2), np.array([1, -1])), (floats(3, 2), floats(2))
    ),
]
test_rows = checks_of(ROWS)
