"""Fits the curve of model.py to three series at once, under `jax.jit`, `jax.vmap` and `jax.grad`."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp

import adcc

jax.config.update("jax_enable_x64", True)

with tempfile.TemporaryDirectory() as folder:
    model = adcc.load(adcc.build(Path(__file__).with_name("model.py"), Path(folder, "libmodel.so")).library)
predict, loss = model.predict.jax(shape=lambda p, t: t.shape), model.loss.jax()

t = 0.025 * jnp.arange(200)
truth = jnp.array([[2.0, 0.5, 3.0], [1.5, 0.4, 2.8], [1.0, 0.6, 2.2]])
series = jax.vmap(predict, (0, None))(truth, t)


def fit(y):
    return jax.lax.fori_loop(0, 1000, lambda _, p: p - 0.3 * jax.grad(loss)(p, t, y), jnp.array([1.0, 1.0, 2.5]))


fitted = jax.jit(jax.vmap(fit))(series)
for p in fitted:
    print("amplitude {:.4f}  decay {:.4f}  frequency {:.4f}".format(*p))
assert jnp.allclose(fitted, truth, rtol=1e-3)
