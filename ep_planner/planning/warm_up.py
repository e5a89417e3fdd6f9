"""Compiling or loading every kernel that planning uses, by planning for a toy.

Kernels see the same array types whatever the robot, so one toy serves all.
"""

import math
import threading

import numpy as np

from ep_planner.collision.hull_trees import mesh_hulls, primitive_hulls
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import ORIGIN, Cone, PointCloud, Pose, Solid, Sphere
from ep_planner.geometry.batches import Operation, apply
from ep_planner.planning.certificate.torque import EffortLimits
from ep_planner.planning.constraints.goals import constrain, read_target
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.joint_group import JointGroup
from ep_planner.planning.optimiser.settings import DIRECT
from ep_planner.planning.options import Options
from ep_planner.planning.point_to_point import PointToPoint
from ep_planner.planning.problem import read_start
from ep_planner.planning.refinement import Refinement
from ep_planner.planning.request import JointGoal, PoseGoal, Request
from ep_planner.planning.route import plan_route
from ep_planner.planning.solving import solve_along
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.description import Inertial, Joint, JointType, Limits, Link
from ep_planner.robot.model import Robot
from ep_planner.robot.self_filter import without_robot

_lock = threading.Lock()
_done: set[bool] = set()


def warm_up(refine: bool = False) -> None:
    """With `refine`, the integrators too."""
    if refine not in _done:
        with _lock:
            if refine not in _done:
                _plan_for_a_toy(refine)
                _prepare_toy_shapes()
                _done.update((False, refine))


def _plan_for_a_toy(refine: bool) -> None:
    inertial = Inertial(1.0, (0.0, 0.0, 0.0), ((0.004, 0.0, 0.0), (0.0, 0.004, 0.0), (0.0, 0.0, 0.004)))
    links = [Link("base"), Link("puck", (Solid(Sphere(0.1)),), inertial)]
    glide = Joint("glide", JointType.PLANAR, "base", "puck", axis=(0.0, 0.0, 1.0), limits=Limits(effort=100.0))
    robot = Robot("toy", links, [glide])
    scene, positions = Scene(), {"glide": (0.0, 0.0, 0.0)}
    scene.add("post", Sphere(0.1), Pose((0.5, 0.1, 0.0)))
    scene.add("bird", Sphere(0.1), Pose((0.0, 0.0, 5.0)))
    scene.set_twist("bird", (1.0, 0.0, 0.0))
    scene.forbid("corner", {"glide": (2.0, 2.0, 0.0)}, 0.5)
    robot.link_poses(positions)
    group = JointGroup(robot, robot.joint_names)
    apply(group.space, Operation.INTEGRATE, np.zeros(3), np.zeros(3))  # for robots with ball joints
    stage = CollisionModel(Geometry(robot), np.zeros((0, 2), np.int64), group, positions, scene, Options())
    request = Request(positions, JointGoal(positions))
    start = read_start(stage, request, EffortLimits(robot, True).loading(stage, request, scene, "warming up"))
    distances = stage.start_distances(start.q)
    leg = PointToPoint(stage, start, distances, np.array([1.0, 0.0, 0.0]), Deadline(math.inf))
    path = leg.sample(1, 10, 0.003)
    trajectory = None if path is None else solve_along(leg, path, DIRECT)
    there = PoseGoal("puck", Pose((1.0, 0.0, 0.0)), orientation_tolerance=math.inf)
    back = PoseGoal("puck", Pose((1.0, -0.1, 0.0)), straight=True)
    start = constrain(stage, start, Request(positions, back, max_tool_speed=1.0))
    via = [read_target(stage, goal, "via point") for goal in (JointGoal({"glide": (0.0, -0.5, 0.0)}), there)]
    plan_route(stage, start, via, [read_target(stage, back, "goal")], leg.budget)
    if trajectory is None:
        raise RuntimeError("ep_planner failed its own start-up problem: clear its cache, and report this")
    trajectory.sample(0.0)
    if refine:
        Refinement(stage.without_traffic(), leg.start, trajectory, leg.budget).trajectory()


def _prepare_toy_shapes() -> None:
    robot = Robot("toy", [Link("base", (Solid(Sphere(0.1)),))], [])
    points = without_robot(robot.flat.tree, Geometry(robot).bodies, np.zeros(0), np.ones((1, 3)), ORIGIN, 0.1)
    Scene().add("cloud", PointCloud(points))
    mesh_hulls(Cone(1e-3, 1e-3).mesh)
    primitive_hulls(np.ones((1, 5)), np.eye(4, 3)[None])
