"""Compiling or loading every kernel that planning uses, by planning for a toy.

Kernels see the same array types whatever the robot, so one toy serves all.
"""

import contextlib
import math
import threading
from dataclasses import replace

import numpy as np

from ep_planner._jit.progress import COMPILING
from ep_planner.collision.hull_trees import mesh_hulls, primitive_hulls
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import ORIGIN, Cone, PointCloud, Pose, Solid, Sphere
from ep_planner.errors import PlanningError
from ep_planner.geometry.batches import Operation, apply
from ep_planner.planning.certificate.continuous_collision import prove_clear
from ep_planner.planning.costs.potential import add_potential_terms
from ep_planner.planning.costs.section_costs import evaluate_cost
from ep_planner.planning.costs.torque import EnergyWeights, add_torque_terms, torque_cost
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.options import Options
from ep_planner.planning.plan import plan_request
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.problem import Waypoint, read_problem
from ep_planner.planning.problem.section import Section
from ep_planner.planning.request import Goal, JointGoal, PoseGoal, Request, ToolPath
from ep_planner.planning.seeds.rrt_connect import Sampler
from ep_planner.planning.tracking.warm_up import warm_up_tracking
from ep_planner.reduction.minimiser import descend
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.description import Inertial, Joint, JointType, Limits, Link, Semantics
from ep_planner.robot.model import Robot
from ep_planner.robot.self_filter import without_robot
from ep_planner.trajectory.splicing import remainder

_lock = threading.Lock()
_done: set[object] = set()
_LIMITS = Limits(velocity=1.0, acceleration=1.0, jerk=10.0, effort=100.0)
_OPTIONS = Options(time_limit=math.inf)


def expect_a_plan() -> None:
    """Have the progress bar count the kernels that every plan needs."""
    COMPILING.expected = add_potential_terms, descend, prove_clear


def warm_up(with_bases: bool = False) -> None:
    """With `with_bases`, the kernels for planar and floating joints too."""
    with _lock:
        for plan in (
            _plan_for_a_toy,
            _prepare_toy_shapes,
            warm_up_tracking,
            *([_plan_for_a_toy_base] if with_bases else []),
        ):
            if plan not in _done:
                plan()
                _done.add(plan)


def _toy(joints: list[Joint], semantics: Semantics | None = None) -> tuple[PreparedRobot, Scene]:
    """A puck at the end of some joints, and a post in its way along x."""
    inertial = Inertial(1.0, (0.0, 0.0, 0.0), ((0.004, 0.0, 0.0), (0.0, 0.004, 0.0), (0.0, 0.0, 0.004)))
    links = [*(Link(joint.parent) for joint in joints), Link("puck", (Solid(Sphere(0.1)),), inertial)]
    scene = Scene()
    scene.add("post", Sphere(0.1), Pose((0.5, 0.1, 0.0)))
    return PreparedRobot(Robot("toy", links, joints, semantics), True), scene


def _plan_for_a_toy() -> None:
    prepared, scene = _toy(
        [
            Joint("x", JointType.PRISMATIC, "base", "gantry", axis=(1.0, 0.0, 0.0), limits=_LIMITS),
            Joint("y", JointType.PRISMATIC, "gantry", "carriage", axis=(0.0, 1.0, 0.0), limits=_LIMITS),
            Joint("turn", JointType.REVOLUTE, "carriage", "puck", axis=(0.0, 0.0, 1.0), limits=_LIMITS),
        ]
    )
    names, positions = prepared.robot.joint_names, {"x": 0.0, "y": 0.0, "turn": 0.0}
    scene.add("bird", Sphere(0.1), Pose((0.0, 0.0, 5.0)))
    scene.set_twist("bird", (1.0, 0.0, 0.0))
    scene.forbid("corner", {"x": 2.0, "y": 2.0}, 0.5)
    prepared.robot.link_poses(positions)
    apply(prepared.group(names).group.space, Operation.INTEGRATE, np.zeros(3), np.zeros(3))  # for ball joints
    plain = Request(positions, JointGoal(positions | {"x": 1.0}))
    problem = read_problem(prepared, _OPTIONS, plain, scene)
    goal = Waypoint(np.array([1.0, 0.0, 0.0]), problem.start.distances)
    Sampler(Section(problem, problem.start, [goal], "goal"), 1).search(10, 0.003, None, False, Deadline(math.inf))
    problem.collision.is_in_contact(goal.q)
    aside = PoseGoal("puck", Pose((0.0, -0.5, 0.0)), orientation_tolerance=math.inf)
    back = PoseGoal("puck", Pose((1.0, -0.6, 0.0)), straight=True)
    via: list[Goal] = [aside, JointGoal({"x": 1.0, "y": -0.5, "turn": 0.0})]
    route = Request(positions, back, via=via, max_tool_speed=1.0)
    plan_request(prepared, _OPTIONS, route, scene).trajectory.sample(0.0)
    assert problem.needs.torque
    torque = torque_cost(problem.needs.torque, goal.q[None], EnergyWeights())
    evaluate_cost(add_torque_terms, torque, 9, np.zeros(1), np.zeros((1, 9)))
    scene.remove("bird")
    plan_request(prepared, _OPTIONS, replace(plain, refine=True), scene)
    plan_request(prepared, _OPTIONS, plain, scene, [(0.0, 0.0, 0.0), (0.5, -0.5, 0.0), (1.0, 0.0, 0.0)])
    upright = PoseGoal("puck", ORIGIN, position_tolerance=math.inf, orientation_tolerance=0.1)
    plan_request(prepared, _OPTIONS, replace(plain, path_constraints=upright), scene)
    _plan_on_the_way(prepared, plain)
    _plan_along_paths(prepared, positions)
    _plan_from_contact(prepared, positions)


def _plan_on_the_way(prepared: PreparedRobot, plain: Request) -> None:
    rest = remainder(plan_request(prepared, _OPTIONS, plain, Scene()).trajectory, 0.5)
    q, v, a = (dict(zip(rest.joint_names, column[0].tolist(), strict=True)) for column in rest.knots[1:])
    plan_request(prepared, _OPTIONS, replace(plain, start=q, start_velocity=v, start_acceleration=a), Scene(), rest)


def _plan_along_paths(prepared: PreparedRobot, positions: dict[str, float]) -> None:
    """The puck has no z, so two free axes leave it a self-motion. The second path leaves its reach."""
    rows = [(0.0, 0.1, 0.0, 0.0, 0.0, 0.0, 1.0), (0.1, 0.1, 0.0, 0.0, 0.0, 0.0, 1.0)]
    path = ToolPath(
        "puck", rows, speed=0.1, blend=0.02, orientation_tolerance=math.inf, position_tolerance=(1, 1, math.inf)
    )
    plan_request(prepared, _OPTIONS, Request(positions, JointGoal(positions), via=[path]), Scene())
    with contextlib.suppress(PlanningError):
        plan_request(
            prepared, _OPTIONS, Request(positions, PoseGoal("puck", Pose((0, 0, 0.1)), straight=True)), Scene()
        )


def _plan_from_contact(prepared: PreparedRobot, positions: dict[str, float]) -> None:
    scene = Scene()
    scene.add("dust", PointCloud(np.array([[-0.1, 0.0, 0.0], [-0.1, 0.001, 0.0]])))
    request = Request(positions, JointGoal(positions | {"x": 0.1}), touching=[("puck", "dust")])
    plan_request(prepared, _OPTIONS, request, scene)


def _plan_for_a_toy_base() -> None:
    drive = Joint("drive", JointType.PLANAR, "base", "puck", axis=(0.0, 0.0, 1.0), limits=_LIMITS)
    prepared, scene = _toy([drive], Semantics({}, differential_drives=frozenset(["drive"])))
    request = Request({"drive": (0.0, 0.0, 0.0)}, JointGoal({"drive": (1.0, 0.0, 0.0)}))
    plan_request(prepared, _OPTIONS, request, scene)


def _prepare_toy_shapes() -> None:
    robot = Robot("toy", [Link("base", (Solid(Sphere(0.1)),))], [])
    points = without_robot(robot.flat.tree, Geometry(robot).bodies, np.zeros(0), np.ones((1, 3)), ORIGIN, 0.1)
    Scene().add("cloud", PointCloud(points))
    mesh_hulls(Cone(1e-3, 1e-3).mesh)
    primitive_hulls(np.ones((1, 5)), np.eye(4, 3)[None])
