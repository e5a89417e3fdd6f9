"""Oriented boxes hold what they are fitted to, and never part two solids by more than coal's distance."""

import coal
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ep_planner._jit import kernel, simd
from ep_planner.collision.obstacles import core_of
from ep_planner.collision.oriented_boxes import box_around, not_separated
from ep_planner.geometry.vectors import add, transform_at


def random_pose(rng, reach):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.uniform(-reach, reach, 3)
    return pose


@pytest.mark.parametrize("count", [1, 2, 3, 40])
@pytest.mark.parametrize("seed", range(8))
def test_a_box_holds_its_balls(seed, count):
    rng = np.random.default_rng(seed)
    centres = (rng.normal(size=(count, 3)) * rng.uniform(0, 0.2, 3)) @ random_pose(rng, 0)[:3, :3]
    radii, T_frame_balls = rng.uniform(0, 0.05, count) * (seed % 2), random_pose(rng, 1)
    (pose,), (size,) = box_around(np.column_stack([centres, radii]), T_frame_balls)
    ways = rng.normal(size=(200, 1, 3))
    points = centres + radii[:, None] * ways / np.linalg.norm(ways, axis=2, keepdims=True)
    in_box = (points @ T_frame_balls[:3, :3].T + T_frame_balls[:3, 3] - pose[3]) @ pose[:3].T
    assert np.linalg.norm(np.maximum(np.abs(in_box) - size[:3], 0), axis=2).max() <= size[4] + 1e-12


def test_a_tilted_rod_gets_a_capsule():
    centres = np.linspace(0, 1, 9)[:, None] * [0.3, 0.4, 0.0]
    (size,) = box_around(np.column_stack([centres, np.full(9, 0.02)]), np.eye(4)).sizes
    assert sorted(size[:3]) == pytest.approx([0, 0, 0.25], abs=1e-9) and size[4] == pytest.approx(0.02)


@kernel
def in_every_lane(T):
    zero = simd.double(0.0), simd.double(0.0), simd.double(0.0)
    return add(T[0], zero), add(T[1], zero), add(T[2], zero), add(T[3], zero)


@kernel
def is_separated(sizes, poses, needed):
    T0, T1 = in_every_lane(transform_at(poses, 0)), in_every_lane(transform_at(poses, 1))
    return not_separated(core_of(sizes, 0), T0, T1, core_of(sizes, 1), simd.double(needed), 1) == 0


@pytest.mark.parametrize("is_cylinder", [False, True])
def test_no_plane_parts_them_by_more_than_their_distance_and_most_by_half(is_cylinder):
    rng, halves, request = np.random.default_rng(0), [], coal.DistanceRequest()
    for _ in range(300):
        box, (x, y, z) = rng.uniform(0.01, 0.2, (2, 3))
        other = coal.Cylinder(x, 2 * z) if is_cylinder else coal.Box(2 * x, 2 * y, 2 * z)
        sizes = np.array([[*box, 0], [0, 0, z, x] if is_cylinder else [x, y, z, 0]])
        first = random_pose(rng, 0.6)
        nudge = np.eye(4)
        nudge[:3, :3], nudge[:3, 3] = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix(), rng.normal(0, 0.02, 3)
        poses = np.array([first, first @ nudge])
        placed = (coal.Transform3s(pose[:3, :3], pose[:3, 3]) for pose in poses)
        solid, origin = coal.Box(*2 * box), coal.Transform3s()
        true = min(coal.distance(solid, at, other, origin, request, coal.DistanceResult()) for at in placed)
        columns = poses[:, :3].transpose(0, 2, 1).copy()
        assert not is_separated(sizes, columns, max(true, 0) + 1e-5)
        if true > 0.05:
            halves.append(is_separated(sizes, columns, true / 2))
    assert len(halves) > 100 and np.mean(halves) > 0.9
