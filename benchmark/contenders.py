"""ep_planner and its peers behind one interface.

A contender is made once for a robot. `prepare` turns a problem into the planner's own types, untimed, and returns
the call that is timed. `answer` turns what that call returned into an `Answer`, untimed again.
"""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import referee
from arms import RobotFiles, points
from problems import Problem
from scipy.spatial.transform import Rotation

CURVE_STEP = 0.01  # s between the samples of a peer's timed curve: its chords stray by under 0.1 mrad


@dataclass(frozen=True)
class Arm:
    """A robot's files, with the moving joints and their limits as the referee reads them."""

    name: str
    files: RobotFiles
    joints: list[str]
    velocity: np.ndarray
    acceleration: np.ndarray
    jerk: np.ndarray

    @classmethod
    def in_folder(cls, folder: Path, problem: Problem | None = None) -> "Arm":
        """With the joints of a problem's goal, or else with all."""
        files = RobotFiles.in_folder(folder)
        judge = files.referee()
        joints = [name for name in judge.indices if problem is None or name in problem.goal]
        return cls(folder.name, files, joints, *(judge.rate_limits(joints, rate) for rate in referee.RATES))


@dataclass(frozen=True)
class Answer:
    """A trajectory as the referee takes it, or the corners of a peer's path, or why there is neither."""

    trajectory: tuple | None = None
    path: np.ndarray | None = None
    duration: float = np.nan
    failure: str = ""

    @property
    def length(self) -> float:
        if self.trajectory:
            spline, ticks = referee.controller_ticks(*self.trajectory[1:])
            return referee.arc_lengths(spline(ticks))[-1]
        return np.nan if self.path is None else referee.arc_lengths(self.path)[-1]


def ruckig_bound(arm: Arm, problem: Problem) -> float:
    """The duration of the quickest motion within the limits, were nothing in the way."""
    import ruckig

    task, motion = ruckig.InputParameter(len(arm.joints)), ruckig.Trajectory(len(arm.joints))
    task.current_position, task.target_position = (end.tolist() for end in problem.ends(arm.joints))
    task.max_velocity, task.max_acceleration = arm.velocity.tolist(), arm.acceleration.tolist()
    task.max_jerk = arm.jerk.tolist()
    if ruckig.Ruckig(len(arm.joints)).calculate(task, motion) != ruckig.Result.Working:
        raise RuntimeError(f"Ruckig fails on {problem.name}")
    return motion.duration


def placed_primitives(problem: Problem):
    """Each obstacle's name, kind, dimensions, position and quaternion (x, y, z, w)."""
    for item in problem.obstacles:
        for index, (primitive, pose) in enumerate(zip(item["primitives"], item["primitive_poses"], strict=True)):
            where = referee.placement(item.get("pose")) * referee.placement(pose)
            turn = Rotation.from_matrix(where.rotation)
            yield f"{item['id']}/{index}", primitive["type"], primitive["dimensions"], where.translation.copy(), turn


class EpPlanner:
    """The whole warm `plan()` call, with default options: scene preparation, seeds, minimiser, timing, certificate."""

    label, modules = "ep_planner", ("ep_planner",)

    def __init__(self, arm: Arm, time_limit: float) -> None:
        import ep_planner as ep

        self.error, self.time_limit = ep.PlanningError, time_limit
        self.planner = ep.Planner(arm.files.load(), ep.Options(torque_limits=arm.name != "fetch"))
        self.planner.warm_up()

    def inputs(self, problem: Problem):
        from ep_planner.formats.request import request_from_message
        from ep_planner.formats.scene import scene_from_message

        request = replace(request_from_message(problem.request), time_limit=self.time_limit)
        return request, scene_from_message(problem.scene)

    def prepare(self, problem: Problem):
        request, scene = self.inputs(problem)

        def plan():
            try:
                return self.planner.plan(request, scene)
            except self.error as error:
                return error

        return plan

    def answer(self, result) -> Answer:
        if isinstance(result, self.error):
            return Answer(failure=f"{result.code.name}: {result}")
        return Answer(trajectory=points(result), duration=result.duration)


class Vamp:
    """RRT-Connect and simplification on VAMP's own spheres, set up as its own benchmark is. The scene is untimed."""

    label, modules = "VAMP", ("vamp",)
    MAX_SAMPLES = 20_000  # its default of a million would charge it for allocating them

    def __init__(self, arm: Arm, time_limit: float) -> None:
        import vamp

        self.vamp, self.arm = vamp, arm
        self.robot, self.search, self.settings, self.simplification = vamp.configure_robot_and_planner_with_kwargs(
            arm.name, "rrtc"
        )
        self.settings.max_samples = self.MAX_SAMPLES
        self.sampler = self.robot.halton()

    def prepare(self, problem: Problem):
        world = self.vamp.Environment()
        for _, kind, size, position, turn in placed_primitives(problem):
            at = position.tolist(), turn.as_euler("xyz").tolist()
            if kind == "box":
                world.add_cuboid(self.vamp.Cuboid(*at, [width / 2 for width in size]))
            elif kind == "sphere":
                world.add_sphere(self.vamp.Sphere(at[0], size[0]))
            elif problem.scenario == "box":  # VAMP has no cylinders, and here a capsule's cap would cover the goal
                world.add_cuboid(self.vamp.Cuboid(*at, [size[1], size[1], size[0] / 2]))
            else:
                world.add_capsule(self.vamp.Cylinder(*at, size[1], size[0]))
        return self.prepare_in(world, problem)

    def prepare_in(self, world, problem: Problem):
        start, goal = (end.tolist() for end in problem.ends(self.arm.joints))
        self.sampler.reset()
        if not (self.robot.validate(start, world) and self.robot.validate(goal, world)):
            return lambda: "its spheres collide at the start or the goal"

        def plan():
            result = self.search(start, goal, world, self.settings, self.sampler)
            if not result.solved:
                return "no path"
            return self.robot.simplify(result.path, world, self.simplification, self.sampler).path

        return plan

    def answer(self, result) -> Answer:
        return Answer(failure=result) if isinstance(result, str) else Answer(path=result.numpy().astype(float))


class VampToppra(Vamp):
    """VAMP's path, splined and timed by toppra within the velocity and acceleration limits. Jerk is unbounded."""

    label, modules = "VAMP + toppra", ("vamp", "toppra")

    def prepare(self, problem: Problem):
        import toppra

        search = super().prepare(problem)
        limits = [
            toppra.constraint.JointVelocityConstraint(self.arm.velocity),
            toppra.constraint.JointAccelerationConstraint(self.arm.acceleration),
        ]

        def plan():
            if isinstance(path := search(), str):
                return path
            corners = path.numpy().astype(float)
            along, distinct = np.unique(referee.arc_lengths(corners), return_index=True)
            curve = toppra.SplineInterpolator(along, corners[distinct])
            timing = toppra.algorithm.TOPPRA(limits, curve, parametrizer="ParametrizeConstAccel")
            return timing.compute_trajectory() or "toppra found no timing"

        return plan

    def answer(self, result) -> Answer:
        if isinstance(result, str):
            return Answer(failure=result)
        times = np.linspace(0, result.duration, int(result.duration / CURVE_STEP) + 2)
        return Answer(path=result(times), duration=float(result.duration))


class Mplib:
    """OMPL's RRT-Connect with FCL on the real meshes, simplified, then timed by toppra. The scene is untimed."""

    label, modules = "mplib", ("mplib",)

    def __init__(self, arm: Arm, time_limit: float) -> None:
        import mplib

        self.mplib, self.arm, self.time_limit = mplib, arm, time_limit
        mplib.set_global_seed(1)
        tip = ElementTree.parse(arm.files.srdf).find("group/chain").get("tip_link")
        with tempfile.TemporaryDirectory() as folder:
            self.planner = mplib.Planner(
                self._tidied_urdf(Path(folder, arm.name)),
                tip,
                srdf=arm.files.srdf,
                user_joint_names=arm.joints,
                joint_vel_limits=arm.velocity,
                joint_acc_limits=arm.acceleration,
            )
        judge = arm.files.referee()
        self.still = [frame.name for frame in judge.model.frames if frame.parentJoint == 0]

    def _tidied_urdf(self, folder: Path) -> Path:
        """A copy with the same solids that mplib can read: it rejects line elements, and writes beside the URDF."""
        shutil.copytree(self.arm.files.urdf.parent, folder, copy_function=shutil.copyfile)
        for mesh in folder.rglob("*.obj"):
            mesh.write_bytes(b"".join(line for line in mesh.read_bytes().splitlines(True) if line[:2] != b"l "))
        return folder / self.arm.files.urdf.name

    def prepare(self, problem: Problem):
        fcl, world = self.mplib.collision_detection.fcl, self.planner.planning_world
        for name in world.get_object_names():
            world.remove_object(name)
        for name, kind, size, position, turn in placed_primitives(problem):
            solid = {"box": fcl.Box, "sphere": fcl.Sphere, "cylinder": fcl.Cylinder}[kind]
            pose = self.mplib.Pose(position, np.roll(turn.as_quat(), 1))
            world.add_object(name, fcl.CollisionObject(solid(*(size[::-1] if kind == "cylinder" else size)), pose))
            for link in self.still:
                self.planner.acm.set_entry(name, link, True)
        for pair in referee.allowed_pairs(problem.scene.get("allowed_collision_matrix", {})):
            self.planner.acm.set_entry(min(pair), max(pair), True)
        start, goal = problem.ends(self.arm.joints)

        def plan():
            try:
                return self.planner.plan_qpos([goal], start, time_step=CURVE_STEP, planning_time=self.time_limit)
            except RuntimeError as error:
                return {"status": str(error)}

        return plan

    def answer(self, result) -> Answer:
        if result["status"] != "Success":
            return Answer(failure=result["status"])
        return Answer(path=result["position"], duration=float(result["duration"]))


CONTENDERS = {"ep_planner": EpPlanner, "vamp": Vamp, "vamp+toppra": VampToppra, "mplib": Mplib}
