"""Oriented bounding boxes with rounded edges, and separating planes between such a box in motion and a primitive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, by_reference, inline, simd
from ep_planner._jit.simd import Lanes
from ep_planner.collision.primitive_distance import TINY, Core, clamp
from ep_planner.geometry.vectors import Transform, Vector, apply, dot, norm, sub, unapply, unrotate

ROUNDING_SHARES = np.linspace(0.0, 1.0, 6)  # of a box's least half width, that are tried


@by_reference
class OrientedBoxes(NamedTuple):
    poses: Floats  # (B, 4, 3) T_frame_box
    sizes: Floats  # (B, 5) as `primitive_size` gives them


NO_BOXES = OrientedBoxes(np.zeros((0, 4, 3)), np.zeros((0, 5)))


def box_around(balls: Floats, T_frame_balls: Floats) -> OrientedBoxes:
    """One box around (n, 4) centres and radii: along their own axes or their principal ones, whichever is smaller."""
    centres = balls[:, :3] - balls[:, :3].mean(axis=0)
    fits = (_fit(balls, axes) for axes in (np.eye(3), np.linalg.eigh(centres.T @ centres)[1].T))
    _, pose, size = min(fits, key=lambda fit: fit[0])
    pose = pose @ T_frame_balls[:3, :3].T
    pose[3] += T_frame_balls[:3, 3]
    return OrientedBoxes(pose[None], size[None])


def joined(boxes: Sequence[OrientedBoxes]) -> OrientedBoxes:
    return OrientedBoxes(*map(np.concatenate, zip(*boxes, strict=True)))


def _fit(balls: Floats, axes: Floats) -> tuple[float, Floats, Floats]:
    """The surface area, pose and size of the smallest of some rounded boxes, whose axes are the rows of `axes`."""
    centres, radii = balls[:, :3] @ axes.T, balls[:, 3:]
    low, high = (centres - radii).min(axis=0), (centres + radii).max(axis=0)
    middle, half = (low + high) / 2, (high - low) / 2
    cores = half - ROUNDING_SHARES[:, None] * half.min()
    beyond = np.maximum(np.abs(centres - middle)[:, None] - cores, 0.0)
    inside = np.maximum((cores - np.abs(centres - middle)[:, None]).min(axis=2), 0.0)
    roundings = np.maximum((np.linalg.norm(beyond, axis=2) - inside + radii).max(axis=0), 0.0)
    x, y, z = cores.T
    areas = 8 * (x * y + y * z + z * x) + 4 * math.pi * roundings * (x + y + z + roundings)
    best = areas.argmin()
    return float(areas[best]), np.vstack([axes, middle @ axes]), np.array([*cores[best], 0.0, roundings[best]])


@inline
def nearest_in(core: Core, p: Vector) -> Vector:
    """In a box, or on a cylinder's axis."""
    return clamp(p[0], -core[0], core[0]), clamp(p[1], -core[1], core[1]), clamp(p[2], -core[2], core[2])


@inline
def _half_extent(core: Core, direction: Vector) -> Lanes:
    return abs(direction[0]) * core[0] + abs(direction[1]) * core[1] + abs(direction[2]) * core[2]


@inline
def _gap_along(direction: Vector, box: Core, T0_b_box: Transform, T1_b_box: Transform, b: Core) -> Lanes:
    at_first = dot(T0_b_box[3], direction) - _half_extent(box, unrotate(T0_b_box, direction))
    at_last = dot(T1_b_box[3], direction) - _half_extent(box, unrotate(T1_b_box, direction))
    disc = b[3] * simd.sqrt(direction[0] * direction[0] + direction[1] * direction[1])
    return (simd.minimum(at_first, at_last) - _half_extent(b, direction) - disc) / (norm(direction) + TINY)


@inline
def not_separated(box: Core, T0_b_box: Transform, T1_b_box: Transform, b: Core, needed: Lanes, lanes: int) -> int:
    """Those of the bit mask `lanes` in which no plane was found that parts b by `needed` from a box at both poses.

    `needed` is positive, and includes both roundings. The planes tried lie across the way between near points.
    """
    on_box = T0_b_box[3]
    for attempt in range(2):
        on_b = nearest_in(b, on_box)
        lanes &= ~simd.bits(_gap_along(sub(on_box, on_b), box, T0_b_box, T1_b_box, b) >= needed)
        if not lanes or attempt:
            break
        on_box = apply(T0_b_box, nearest_in(box, unapply(T0_b_box, on_b)))
        lanes &= ~simd.bits(_gap_along(sub(on_box, on_b), box, T0_b_box, T1_b_box, b) >= needed)
    return lanes
