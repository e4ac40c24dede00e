"""The loss of model.py in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp, multigammaln

jax.config.update("jax_enable_x64", True)

STATIC = ("extra_dof",)


def loss(logits, means, factors, points, gamma, extra_dof):
    count, dim = points.shape
    columns, rows = np.triu_indices(dim, 1)  # below the diagonal, column by column
    Q = jax.vmap(lambda packed: jnp.diag(jnp.exp(packed[:dim])).at[rows, columns].set(packed[dim:]))(factors)
    log_det = factors[:, :dim].sum(axis=1)

    z = jax.vmap(lambda q, mean: (points - mean) @ q.T)(Q, means)
    scores = (logits + log_det)[:, None] - 0.5 * (z * z).sum(axis=2)
    total = logsumexp(scores, axis=0).sum() - count * (0.5 * dim * jnp.log(2 * jnp.pi) + logsumexp(logits))

    dof = dim + extra_dof + 1
    normaliser = dof * dim * (jnp.log(gamma) - 0.5 * jnp.log(2.0)) - multigammaln(0.5 * dof, dim)
    return total + 0.5 * gamma**2 * (Q * Q).sum() - extra_dof * log_det.sum() - len(logits) * normaliser
