import numpy as np
from penalty import ridge

from adcc import Const, f64


def loss(w: f64["d"], X: Const[f64["n", "d"]], y: Const[f64["n"]]) -> float:
    """The penalised log loss of the weights w, for labels y of 1 or -1."""
    return np.mean(np.logaddexp(0.0, -y * (X @ w))) + ridge(w)
