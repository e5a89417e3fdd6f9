"""Moving obstacles and loads in the picture of a motion."""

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


def test_a_load_is_drawn_with_the_link_that_carries_it(demo_robot, tmp_path):
    def picture(scene):
        plot_motion(demo_robot, motion, scene, tmp_path / "motion.png", start=home)
        return plt.imread(tmp_path / "motion.png")[:, :900, :3].T

    def at_the_goal(scene):
        red, _, blue = picture(scene)
        return (blue > red + 0.25).sum()

    rest, home, given, picked = np.zeros((2, 1)), demo_robot.state("home"), ep.Scene(), ep.Scene()
    motion = ep.Trajectory(["shoulder_pan"], [0, 6], [[0], [2]], rest, rest)
    given.attach("ball", "gripper", ep.Sphere(0.3))
    picked.add("ball", ep.Sphere(0.3), ep.Pose.from_matrix(demo_robot.link_pose("gripper", home)))
    picked.attach("ball", "gripper", positions=home)
    assert at_the_goal(given) > 1.5 * at_the_goal(ep.Scene())
    assert np.abs(picture(picked) - picture(given)).mean() < 1e-3
