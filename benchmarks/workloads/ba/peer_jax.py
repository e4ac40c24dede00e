"""The loss of model.py in JAX."""

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

STATIC = ()


def rotate(rotation, v):
    angle_squared = jnp.sum(rotation * rotation)
    still = angle_squared == 0.0
    angle = jnp.sqrt(jnp.where(still, 1.0, angle_squared))  # keeps NaN out of the branch that is not taken
    axis = rotation / angle
    c, s = jnp.cos(angle), jnp.sin(angle)
    turned = c * v + s * jnp.cross(axis, v) + (1.0 - c) * jnp.sum(axis * v) * axis
    return jnp.where(still, v + jnp.cross(rotation, v), turned)


def to_pixel(camera, point):
    local = rotate(camera[:3], point - camera[3:6])
    plane = local[:2] / local[2]
    r2 = jnp.sum(plane * plane)
    return camera[6] * (1.0 + r2 * (camera[9] + r2 * camera[10])) * plane + camera[7:9]


def residuals(cameras, points, weights, seen_by, seen, pixels):
    miss = weights[:, None] * (jax.vmap(to_pixel)(cameras[seen_by], points[seen]) - pixels)
    return jnp.concatenate([miss.ravel(), 1.0 - weights**2])


def loss(cameras, points, weights, seen_by, seen, pixels):
    return jnp.sum(residuals(cameras, points, weights, seen_by, seen, pixels) ** 2)
