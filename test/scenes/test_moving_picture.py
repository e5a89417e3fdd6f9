"""A moving obstacle in the picture of a motion."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import ep_planner as ep
from ep_planner.plotting import plot_motion


@pytest.mark.parametrize(("speed", "passes"), [(1.0, True), (-1.0, False)])
def test_an_obstacle_is_drawn_where_it_comes_into_view(demo_robot, tmp_path, speed, passes):
    rest, scene = np.zeros((2, 1)), ep.Scene()
    scene.add("ball", ep.Sphere(0.15), ep.Pose((0.0, -3.0, 0.5)))
    scene.set_twist("ball", (0.0, speed, 0.0))
    plot_motion(demo_robot, ep.Trajectory(["elbow"], [0, 6], [[0], [1]], rest, rest), scene, tmp_path / "motion.png")
    red, green, blue = plt.imread(tmp_path / "motion.png")[:, :900, :3].T
    assert (((red > green + 0.08) & (blue > red + 0.08)).sum() > 2000) == passes
