"""The planner."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene, without_motion
from ep_planner.collision.shapes import MOST_POINTS, ORIGIN, Pose, point_array
from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.planning.batches import CHUNKS_PER_THREAD, plan_batch
from ep_planner.planning.certifying import certified_copy, least_distance
from ep_planner.planning.deadline import Flag
from ep_planner.planning.options import Options
from ep_planner.planning.plan import deadline_for, plan_request, quickest_motion, recorded_pipeline
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.start import require_positions
from ep_planner.planning.problem.tracked_parts import tracked_goals
from ep_planner.planning.queries.inverse_kinematics import InverseKinematics
from ep_planner.planning.queries.still_scene import StillScenes
from ep_planner.planning.queries.validity import Validity, check_states
from ep_planner.planning.request import Goal, PickPlaceRequest, Request, is_route
from ep_planner.planning.retiming import retime_path
from ep_planner.planning.search.refinement import Refinement
from ep_planner.planning.sequences.search import SequenceSearch
from ep_planner.planning.sequences.steps import SequencePlan, Step
from ep_planner.planning.tracking.plan import plan_meeting
from ep_planner.planning.warm_up import expect_a_plan, warm_up
from ep_planner.reduction.motion import Motion
from ep_planner.robot.description import ROAMING_JOINTS, JointValues
from ep_planner.robot.loads import load
from ep_planner.robot.model import Robot
from ep_planner.robot.plausibility import inertia_fault
from ep_planner.robot.self_filter import without_robot
from ep_planner.trajectory.trajectory import Trajectory


class Planner:
    """Plans for one robot. No request changes the result of another, and several threads may use it at once."""

    def __init__(self, robot: Robot, options: Options | None = None) -> None:
        self.robot, self.options = robot, options or Options()
        self._prepared = PreparedRobot(robot, self.options.torque_limits)
        self._still_scenes = StillScenes(self._prepared)
        self._inverse_kinematics = InverseKinematics(self._still_scenes)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """What is prepared is not pickled: it is prepared again, mostly from the cache on disk."""
        return type(self), (self.robot, self.options)

    def __copy__(self) -> "Planner":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def warm_up(self) -> None:
        """Compile or load every kernel now. Otherwise each is when first needed, outside the time limit."""
        self._get_ready()
        warm_up(any(joint.type in ROAMING_JOINTS for joint in self.robot.joints.values()))

    def _get_ready(self) -> None:
        expect_a_plan()
        inertia_fault(self.robot)

    def plan(
        self,
        request: Request,
        scene: Scene | None = None,
        *,
        seed: Trajectory | ArrayLike | None = None,
        cancel: Flag | None = None,
    ) -> Trajectory:
        """A certified trajectory from the request's start to one of its goals.

        Args:
            seed: a path to try first: a trajectory, or (points, coordinates) in the order of the group's joints.
            cancel: planning ends once `cancel.is_set()`.

        Raises:
            InputError: the request or scene is malformed, or asks for something unsupported.
            PlanningError: no trajectory was found and proven.
        """
        self._get_ready()
        plan = plan_meeting if tracked_goals(request) else plan_request
        return plan(self._prepared, self.options, request, scene or Scene(), seed, cancel).trajectory

    def plan_sequence(
        self,
        start: JointValues,
        steps: Sequence[Step | Sequence[Step]],
        scene: Scene | None = None,
        *,
        group: str = "",
        velocity_scale: float = 1.0,
        acceleration_scale: float = 1.0,
        time_limit: float | None = None,
        cancel: Flag | None = None,
    ) -> SequencePlan:
        """Certified trajectories through picks, places and goals, chosen so that the later steps succeed.

        A step may be a list of alternatives. `time_limit` is for them all: by default, the planner's for each step.

        Raises:
            SequenceError: no choice of candidates was proven. It counts them by the step and cause that stopped them.
        """
        self._get_ready()
        if time_limit is None and isinstance(steps, Sequence):
            time_limit = self.options.time_limit * max(len(steps), 1)
        settings = PickPlaceRequest(
            start,
            (),
            group,
            velocity_scale=velocity_scale,
            acceleration_scale=acceleration_scale,
            time_limit=time_limit,
        )
        deadline = deadline_for(self.options, settings, cancel)
        search = SequenceSearch(self._prepared, self.options, settings, steps, deadline)
        return search.plan((scene or Scene()).copy())

    def plan_many(
        self,
        requests: Sequence[Request],
        scene: Scene | Sequence[Scene] | None = None,
        *,
        threads: int | None = None,
        executor: Executor | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> list[Trajectory | Error]:
        """What `plan` returns or raises for each request, in one scene or each in its own.

        Args:
            threads: how many plan at once; one for each core by default.
            executor: plans in their place, such as a pool of processes or Dask's. It is left running.
            progress: called in this thread, as results come in, with how many are done and how many there are.
        """
        scenes = scene if isinstance(scene, Sequence) else [scene] * len(requests)
        if len(scenes) != len(requests):
            raise InputError(f"there are {len(requests)} requests but {len(scenes)} scenes: give one, or one for each")
        if threads is not None and threads < 1:
            raise InputError(f"threads is {threads}: it must be at least 1")
        if executor is not None:
            if threads is not None:
                raise InputError("both threads and an executor are given: keep one")
            return plan_batch(self, requests, scenes, executor, progress)
        self._get_ready()
        threads = threads or os.cpu_count() or 1
        with ThreadPoolExecutor(threads) as pool:
            return plan_batch(self, requests, scenes, pool, progress, CHUNKS_PER_THREAD * threads)

    def retime(
        self,
        path: ArrayLike,
        request: Request,
        scene: Scene | None = None,
        tolerance: float = 0.01,
        *,
        cancel: Flag | None = None,
    ) -> Trajectory:
        """The quickest certified trajectory along a joint path, from rest at its first point to rest at its last.

        The request gives the group, the scaling, the path constraints, the payload and the other joints' positions.

        Args:
            path: (points, joints) in the order of the group's joints, joined by straight lines.
            tolerance: the Euclidean distance in rad or m that the joints may be from it. Corners are rounded within it.
        """
        self._get_ready()
        return retime_path(self._prepared, self.options, path, request, scene or Scene(), tolerance, cancel)

    def least_action(
        self,
        request: Request,
        scene: Scene | None = None,
        *,
        duration: float = 1.0,
        steps: int | None = None,
        inertia: ArrayLike | None = None,
        refine: bool = False,
        cancel: Flag | None = None,
    ) -> Motion:
        """The curve of least ∫ (½ |ξ|² + V) dt on the way that `plan` takes, proven clear and within range.

        It ignores the limits on rates, and starts and ends at speed: to run it, give its `q` to `plan` as a seed.
        `inertia` is the metric on the group's velocities: a matrix, its diagonal or one number. For a planar
        or floating joint it is on the twist, and by default is the request's `metric`. With `refine`, multiple
        shooting solves the continuous equations.
        """
        if (
            is_route(request)
            or tracked_goals(request)
            or request.path_constraints
            or request.max_tool_speed is not None
        ):
            raise InputError(
                "the curve of least action takes no via points, tracking or constraints", ErrorCode.UNSUPPORTED
            )
        if request.objective != "time" or request.duration is not None:
            raise InputError("the curve of least action has its own objective and `duration`", ErrorCode.UNSUPPORTED)
        if scene and scene.obstacle_motions:
            raise InputError("the curve of least action takes no moving obstacles", ErrorCode.UNSUPPORTED)
        self._get_ready()
        with recorded_pipeline(self.options, request, cancel) as pipeline:
            problem, solution = quickest_motion(pipeline, self._prepared, self.options, request, scene or Scene())
            return Refinement(pipeline, problem, solution.found).motion(duration, steps, inertia, refine)

    def certify(self, trajectory: Trajectory, request: Request, scene: Scene | None = None) -> float:
        """Prove any trajectory's limits and clearance, and return the clearance; else raise PlanningError.

        The request gives the scaling, the path constraints, the payload and the other joints' positions; not the goals.
        """
        return self.certified(trajectory, request, scene).clearance

    def certified(self, trajectory: Trajectory, request: Request, scene: Scene | None = None) -> Trajectory:
        """As `certify`, but returns a copy of the trajectory that has its `clearance` and its `caveats`."""
        self._get_ready()
        return certified_copy(self._prepared, self.options, trajectory, request, scene or Scene())

    def ik(
        self,
        goal: Goal | list[Goal] | tuple[Goal, ...],
        start: JointValues,
        scene: Scene | None = None,
        count: int = 8,
        *,
        group: str = "",
        poses: Sequence[Pose] | ArrayLike | None = None,
    ) -> list[Any]:
        """Up to `count` distinct valid states that meet a pose goal, the nearest to `start` first.

        For a list of goals, or with `poses`, it returns such a list for each.

        Args:
            start: the first seed, and the positions of the joints that do not move. It need not be valid.
            group: the SRDF group that moves; empty for the joints that carry the goal's links.
            poses: each in place of the goal's own: `Pose`s, or rows of x, y, z, qx, qy, qz, qw.
        """
        if isinstance(goal, list | tuple):
            return [self.ik(one, start, scene, count, group=group, poses=poses) for one in goal]
        found = self._inverse_kinematics.solve(goal, start, scene, count, group, poses, self.options)
        return found[0] if poses is None else found

    def check(
        self,
        positions: JointValues | Sequence[JointValues] | ArrayLike,
        scene: Scene | None = None,
        *,
        joints: Sequence[str] | None = None,
    ) -> Validity:
        """Whether a state is valid, its nearest pair and the limit that it passes; or the same for each of many.

        Args:
            positions: by name, a sequence of those, or an array with a row for each state.
            joints: those of the array's columns; `robot.joint_names` by default. The scene gives any others.
        """
        return check_states(self._still_scenes, positions, joints, scene or Scene(), self.options.padding)

    def clearance(self, positions: JointValues, scene: Scene | None = None) -> float:
        """The least distance, to 0.1% below, over all checked pairs at one configuration; 0 on contact."""
        still = without_motion(scene or Scene())
        return least_distance(
            self._prepared.collision_checker(self.robot.joint_names[:1], positions, still, self.options)
        )

    def filter_points(
        self,
        points: ArrayLike,
        positions: JointValues,
        scene: Scene | None = None,
        *,
        pose: Pose = ORIGIN,
        margin: float = 0.02,
    ) -> Floats:
        """A sensor's points, ready for `PointCloud`: (n, 3) in the root frame, finite, and none on the robot.

        Args:
            positions: the joints at the moment when the points were taken.
            scene: its attached objects are taken out too.
            pose: of the sensor's frame in the root frame, at that moment.
            margin: metres around the robot and its load within which points are taken out.
        """
        if not 0 < margin < math.inf:
            raise InputError(f"the filter's margin is {margin}: it must be finite and above zero")
        scene, robot = scene or Scene(), self.robot
        positions = {**scene.joint_positions, **positions}
        require_positions(self._prepared.carrying_joints, positions)
        bodies = load(robot, self._prepared.geometry, scene).geometry.bodies
        for held in scene.attached.values():
            robot.link_pose(held.link, positions)  # refuses positions that leave out a joint that carries it
        cloud = point_array("a cloud's points", points, MOST_POINTS)
        return without_robot(robot.flat.tree, bodies, robot.configuration(positions), cloud, pose, float(margin))
