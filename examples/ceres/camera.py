"""A pinhole camera with radial distortion."""

import numpy as np

import adcc
from adcc import Const, f64


def rotate(turn, point):
    """Rodrigues's formula. The direction of `turn` is the axis, and its length the angle."""
    angle = np.sqrt(turn @ turn)
    if angle < 1e-8:
        return point + np.cross(turn, point)
    axis, cos = turn / angle, np.cos(angle)
    return cos * point + np.sin(angle) * np.cross(axis, point) + (1 - cos) * (axis @ point) * axis


@adcc.export(modes=("jacobian",))
def residual(camera: f64[8], point: f64[3], seen: Const[f64[2]]) -> f64[2]:
    """From where the point was seen to where the camera would show it, in pixels."""
    turn, shift, focal_length, distortion = camera[:3], camera[3:6], camera[6], camera[7]
    ray = rotate(turn, point) + shift
    flat = ray[:2] / ray[2]
    return focal_length * (1 + distortion * (flat @ flat)) * flat - seen
