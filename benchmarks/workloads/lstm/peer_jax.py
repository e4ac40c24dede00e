"""The loss of model.py in JAX."""

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

STATIC = ()


def step(w, b, x, hidden, memory):
    keep = jax.nn.sigmoid(w[0] * x + b[0])
    write = jax.nn.sigmoid(w[1] * hidden + b[1])
    show = jax.nn.sigmoid(w[2] * x + b[2])
    memory = keep * memory + write * jnp.tanh(w[3] * hidden + b[3])
    return show * jnp.tanh(memory), memory


def loss(layers, ends, start, text):
    x = ends[0] * text[:-1]
    for (w, b), (hidden, memory) in zip(layers, start, strict=True):  # one scan over the text per layer

        def advance(state, x_t, w=w, b=b):
            state = step(w, b, x_t, *state)
            return state, state[0]

        _, x = jax.lax.scan(advance, (hidden, memory), x)
    scores = ends[1] * x + ends[2]
    log_norm = jnp.log(jnp.exp(scores).sum(axis=1, keepdims=True) + 2.0)
    return jnp.mean(text[1:] * (log_norm - scores))
