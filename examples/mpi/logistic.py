"""Logistic regression. The loss is a sum over samples, so the losses and gradients of shards add up."""

import numpy as np

from adcc import Const, f64


def loss(w: f64["d"], X: Const[f64["n", "d"]], y: Const[f64["n"]]) -> float:
    """The negative log-likelihood of the labels y, which are -1 or 1."""
    return np.sum(np.logaddexp(0.0, -y * (X @ w)))
