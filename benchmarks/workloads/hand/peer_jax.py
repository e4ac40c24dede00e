"""The loss of model.py in JAX."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

STATIC = ()
KNUCKLES = 4 * np.arange(5) + 2


def rotation_matrix(vector):
    angle_squared = vector @ vector
    still = angle_squared < 1e-8
    angle = jnp.sqrt(jnp.where(still, 1.0, angle_squared))
    x, y, z = vector / angle
    K = jnp.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    return jnp.eye(3) + jnp.where(still, 0.0, jnp.sin(angle) * K + (1.0 - jnp.cos(angle)) * (K @ K))


def joint(bend, spread):
    cb, sb, cs, ss = jnp.cos(bend), jnp.sin(bend), jnp.cos(spread), jnp.sin(spread)
    return jnp.array(
        [[cs, -ss * cb, ss * sb, 0.0], [ss, cs * cb, -cs * sb, 0.0], [0.0, sb, cb, 0.0], [0.0, 0.0, 0.0, 1.0]]
    )


def bone_frames(pose, parents, offsets):
    bones = len(parents)
    angles = pose[6:].reshape(5, 4)
    bend = jnp.zeros(bones).at[KNUCKLES[:, None] + np.arange(3)].set(angles[:, [0, 2, 3]])
    spread = jnp.zeros(bones).at[KNUCKLES].set(angles[:, 1])
    local = offsets @ jax.vmap(joint)(bend, spread)

    def attach(frames, bone):
        b, parent, own = bone
        return frames.at[b].set(jnp.where(parent < 0, own, frames[parent] @ own)), None

    return jax.lax.scan(attach, jnp.zeros_like(local), (jnp.arange(bones), parents, local))[0]


def residuals(pose, parents, offsets, unbind, mesh, influence, matches, targets):
    moves = (bone_frames(pose, parents, offsets) @ unbind)[:, :3]
    blended = jnp.einsum("vb,bij->vij", influence, moves)
    skin = (blended[:, :, :3] * mesh[:, None, :]).sum(axis=2) + blended[:, :, 3]
    placed = skin @ rotation_matrix(pose[:3]).T + pose[3:6]
    return (targets - placed[matches]).ravel()


def loss(pose, parents, offsets, unbind, mesh, influence, matches, targets):
    return jnp.sum(residuals(pose, parents, offsets, unbind, mesh, influence, matches, targets) ** 2)
