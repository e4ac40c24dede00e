"""The same elimination, with masks for the shrinking block. jnp.linalg.det is LAPACK and a closed-form rule."""

import jax
import jax.numpy as jnp


def loss(matrix):
    index = jnp.arange(len(matrix))

    def eliminate(a, k):
        pivot = jnp.argmax(jnp.where(index >= k, jnp.abs(a[:, k]), -1))
        row = a[pivot]
        a = a.at[pivot].set(a[k])
        factors = jnp.where(index > k, a[:, k] / row[k], 0)
        return a - jnp.outer(factors, row), jnp.where(pivot == k, row[k], -row[k])

    return jnp.prod(jax.lax.scan(eliminate, matrix, index)[1])
