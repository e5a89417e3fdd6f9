"""The planner."""

import copy
import math
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene, with_attached, without_motion
from ep_planner.collision.shapes import MOST_POINTS, ORIGIN, Pose, point_array
from ep_planner.errors import Error, ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.caveats import (
    end_caveats,
    range_caveats,
    refuse_caveats,
    robot_caveats,
    scene_caveats,
)
from ep_planner.planning.certificate.certify import Fault, certify
from ep_planner.planning.certificate.torque import EffortLimits, TorqueModel
from ep_planner.planning.constraints.goals import constrain, read_target
from ep_planner.planning.deadline import MOST_ROUNDS, Deadline, Flag
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.joint_group import JointGroup
from ep_planner.planning.objective import check_objective, meet_objective
from ep_planner.planning.options import Options
from ep_planner.planning.problem import StartState, goals_of, moving_joints, read_start, require_positions
from ep_planner.planning.refinement import Refinement
from ep_planner.planning.request import Request
from ep_planner.planning.route import is_route, plan_route
from ep_planner.planning.seed_order import Solution, search
from ep_planner.planning.timing.duration import refuse_endless
from ep_planner.planning.warm_up import warm_up
from ep_planner.reduction.motion import Motion
from ep_planner.robot.bodies import Geometry, measure
from ep_planner.robot.description import JointValues
from ep_planner.robot.loads import load
from ep_planner.robot.model import Robot
from ep_planner.robot.pairs import self_pairs
from ep_planner.robot.plausibility import inertia_fault
from ep_planner.robot.self_filter import without_robot
from ep_planner.trajectory.trajectory import Trajectory


class Planner:
    """Plans for one robot. It remembers nothing of earlier requests, and several threads may use it at once."""

    def __init__(self, robot: Robot, options: Options | None = None) -> None:
        self.robot, self.options = robot, options or Options()
        self._geometry = Geometry(robot)
        self._self_pairs = self_pairs(robot, self._geometry)
        self._carrying_joints = [name for name, reach in robot.reach.items() if reach]
        self._actuators = EffortLimits(robot, self.options.torque_limits)
        self._group = lru_cache(maxsize=64)(self._make_group)

    def warm_up(self) -> None:
        """Compile or load every kernel now. Otherwise the first request does, before its time limit starts."""
        warm_up(self.options.refine)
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
        return self._solve(request, scene, seed, cancel)[1].trajectory

    def _solve(
        self,
        request: Request,
        scene: Scene | None,
        seed: Trajectory | ArrayLike | None,
        cancel: Flag | None,
        rounds: int = MOST_ROUNDS,
    ) -> tuple[CollisionModel, Solution]:
        """`plan`, with what else the execution of a motion needs to know."""
        self.warm_up()
        budget = Deadline(self._time_limit(request), cancel, rounds)
        check_objective(request)
        try:
            stage, start, solution = self._search(request, scene, seed, budget)
        except PlanningError as error:
            if error.code in (ErrorCode.NO_PATH, ErrorCode.TIMED_OUT) and budget.causes == {ErrorCode.OVERLOADED}:
                raise PlanningError(str(error), ErrorCode.OVERLOADED) from None
            raise
        if self.options.refine and not is_route(request) and stage.traffic is None and not start.rates.any():
            solution = solution._replace(trajectory=Refinement(stage, start, solution.trajectory, budget).trajectory())
        solution = meet_objective(stage, start, request, solution, budget)
        refuse_endless(solution.trajectory.duration)
        solution.trajectory.caveats = self._caveats(stage, start.q, solution.trajectory.caveats)
        if self.options.feed_forward and start.loading:
            solution.trajectory.efforts = start.loading.efforts(solution.trajectory)
        return stage, solution

    def _search(
        self, request: Request, scene: Scene | None, seed: Trajectory | ArrayLike | None, budget: Deadline
    ) -> tuple[CollisionModel, StartState, Solution]:
        names = moving_joints(self.robot, request)
        stage, start = self._set_up(names, request, scene)
        solution = self._search_from(stage, start, request, seed, budget)
        if not len(stage.allowed):
            return stage, start, solution
        stops = solution.trajectory.sample([*solution.passes, solution.trajectory.duration])[0]
        if rests := [q for q in stops if stage.comes_to_rest(q)]:  # only now is it known where the load is set down
            stage, start = self._set_up(names, request, scene, rests=rests)
            solution = self._search_from(stage, start, request, seed, budget)
        return stage, start, solution

    def _search_from(
        self,
        stage: CollisionModel,
        start: StartState,
        request: Request,
        seed: Trajectory | ArrayLike | None,
        budget: Deadline,
    ) -> Solution:
        goals = [read_target(stage, goal, "goal") for goal in goals_of(request)]
        if start.loading:
            start.loading.require_held(start.q, "start", start.rates)
        if not is_route(request):
            path = None if seed is None else _read_seed(start.group, seed)
            return search(stage, start, goals, path, budget)
        if seed is not None:
            raise InputError("a seed cannot be used with via points or straight lines", ErrorCode.UNSUPPORTED)
        via = [read_target(stage, goal, f"via point {i + 1}") for i, goal in enumerate(request.via)]
        return plan_route(stage, start, via, goals, budget)

    def plan_many(
        self,
        requests: Sequence[Request],
        scene: Scene | Sequence[Scene] | None = None,
        *,
        threads: int | None = None,
    ) -> list[Trajectory | Error]:
        """What `plan` returns or raises for each request, in one scene or each in its own, on a thread per core."""
        scenes = scene if isinstance(scene, Sequence) else [scene] * len(requests)
        if len(scenes) != len(requests):
            raise InputError(f"there are {len(requests)} requests but {len(scenes)} scenes: give one, or one for each")
        if threads is not None and threads < 1:
            raise InputError(f"threads is {threads}: it must be at least 1")

        def attempt(request: Request, scene: Scene | None) -> Trajectory | Error:
            try:
                return self.plan(request, scene)
            except Error as error:
                return error

        self.warm_up()
        with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
            return list(pool.map(attempt, requests, scenes))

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
        `inertia` is the metric on the group's velocities: a matrix, its diagonal or one number. With `refine`, multiple
        shooting solves the continuous equations.
        """
        if is_route(request) or request.path_constraints or request.max_tool_speed is not None:
            raise InputError("the curve of least action takes no via points or constraints", ErrorCode.UNSUPPORTED)
        if request.objective != "time" or request.duration is not None:
            raise InputError("the curve of least action has its own objective and `duration`", ErrorCode.UNSUPPORTED)
        if scene and scene.obstacle_motions:
            raise InputError("the curve of least action takes no moving obstacles", ErrorCode.UNSUPPORTED)
        warm_up(refine=True)
        budget = Deadline(self._time_limit(request), cancel)
        stage, start, solution = self._search(request, scene, None, budget)
        return Refinement(stage, start, solution.trajectory, budget).motion(duration, steps, inertia, refine)

    def certify(self, trajectory: Trajectory, request: Request, scene: Scene | None = None) -> float:
        """Prove any trajectory's limits and clearance, and return the clearance; else raise PlanningError.

        The request gives the scaling, the path constraints, the payload and the other joints' positions; not the goals.
        """
        return self.certified(trajectory, request, scene).clearance

    def certified(self, trajectory: Trajectory, request: Request, scene: Scene | None = None) -> Trajectory:
        """As `certify`, but returns a copy of the trajectory that has its `clearance` and its `caveats`."""
        stage, start, clearance, distances = self._prove(trajectory, request, scene)
        knots, proven = trajectory._knots, copy.copy(trajectory)
        given = {**stage.positions, **(scene.joint_positions if scene else {}), **request.start}
        asked = replace(start, q=self.robot.configuration(given)[stage.group.q_index])
        caveats = (*scene_caveats(stage, distances), *end_caveats(asked, knots))
        proven.clearance, proven.caveats = clearance, self._caveats(stage, start.q, caveats)
        return proven

    def _recheck(self, trajectory: Trajectory, request: Request, scene: Scene) -> float:
        """`certify` for any part of a motion under way, whose caveats were given when it was planned."""
        return self._prove(trajectory, request, scene)[2]

    def _prove(
        self, trajectory: Trajectory, request: Request, scene: Scene | None
    ) -> tuple[CollisionModel, StartState, float, Floats]:
        self.warm_up()
        budget, knots = Deadline(self._time_limit(request)), trajectory._knots
        group = self._group(trajectory.joint_names)
        if (knots.q.shape[1], knots.v.shape[1]) != group.space[:2]:
            raise InputError(
                f"the joints {list(group.names)} have {group.space.nq} coordinates; the trajectory does not"
            )
        stage, start = self._set_up(group.names, request, scene, group.named(knots.q[0]), [knots.q[-1]])
        distances = np.minimum(
            stage.start_distances(knots.q[0]),
            stage.end_distances(knots.q[-1], "end", ErrorCode.GOAL_IN_COLLISION),
        )
        span = start.within_corridor(start.range)
        outcome = certify(stage, knots, start.limits, span, distances, budget, start.tool, start.loading)
        if isinstance(outcome, Fault):
            raise outcome.error(stage, knots)
        return stage, start, outcome, distances

    def _caveats(self, stage: CollisionModel, q: Floats, of_the_curve: tuple[str, ...]) -> tuple[str, ...]:
        """All the caveats of a trajectory from q, which are refused if the options say so."""
        caveats = (
            *self._actuators.caveats(stage, stage._scene),
            *of_the_curve,
            *range_caveats(stage.group, q),
            *robot_caveats(stage.group, self._geometry),
        )
        if self.options.refuse_caveats:
            refuse_caveats(caveats)
        return caveats

    def clearance(self, positions: JointValues, scene: Scene | None = None) -> float:
        """The least distance, to 0.1% below, over all checked pairs at one configuration; 0 on contact."""
        stage, positions = self._stage(self.robot.joint_names[:1], positions, scene and without_motion(scene))
        q, world = self.robot.configuration(positions)[stage.group.q_index], stage.world
        rough = measure(world, q, self.options.margin, 1e-3)
        least = math.inf
        for pair in np.argsort(rough):
            if rough[pair] >= least or least == 0:
                break
            least = min(least, measure(world._replace(pairs=world.pairs[pair : pair + 1]), q, least, 1e-3)[0])
        return float(least)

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
        require_positions(self._carrying_joints, positions)
        bodies = load(robot, self._geometry, scene).geometry.bodies
        for held in scene.attached.values():
            robot.link_pose(held.link, positions)  # refuses positions that leave out a joint that carries it
        cloud = point_array("a cloud's points", points, MOST_POINTS)
        return without_robot(robot.flat.tree, bodies, robot.configuration(positions), cloud, pose, float(margin))

    def _with_padding(self, padding: float) -> "Planner":
        twin = copy.copy(self)
        twin.options = replace(self.options, padding=padding)
        return twin

    def _time_limit(self, request: Request) -> float:
        if request.time_limit is not None and not request.time_limit > 0:
            raise InputError(f"the time limit is {request.time_limit!r}: it must be above zero")
        return request.time_limit or self.options.time_limit

    def _make_group(self, names: tuple[str, ...]) -> JointGroup:
        if not names or len(set(names)) < len(names):
            raise InputError(f"the joints {list(names)} must be at least one, and each named once")
        for name in names:
            self.robot.q_slice(name)
        if assumed := [
            f"{name} ({', '.join(rates)})" for name in names if (rates := self.robot.assumed_limits.get(name))
        ]:
            keys = sorted({f"max_{rate}" for name in names for rate in self.robot.assumed_limits.get(name, ())})
            remedy = f"set {' and '.join(keys)} in joint_limits.yaml"
            warnings.warn(f"planning on assumed limits for {', '.join(assumed)}: {remedy}", stacklevel=2)
        return JointGroup(self.robot, names)

    def _stage(
        self, names: tuple[str, ...], given: JointValues, scene: Scene | None, rests: Sequence[Floats] = ()
    ) -> tuple[CollisionModel, JointValues]:
        scene, group = scene or Scene(), self._group(names)
        positions = {**scene.joint_positions, **given}
        require_positions([*names, *self._carrying_joints], positions)
        return CollisionModel(self._geometry, self._self_pairs, group, positions, scene, self.options, rests), positions

    def _set_up(
        self,
        names: tuple[str, ...],
        request: Request,
        scene: Scene | None,
        first: JointValues | None = None,
        rests: Sequence[Floats] = (),
    ) -> tuple[CollisionModel, StartState]:
        scene = with_attached(scene or Scene(), request.attached)
        stage, _ = self._stage(names, {**request.start, **(first or {})}, scene, rests)
        need = "feed_forward" if self.options.feed_forward else "the energy objective" * (request.objective == "energy")
        loading = self._actuators.loading(stage, request, scene, need)
        return stage, constrain(stage, read_start(stage, request, loading), request)

    def _loading(self, names: tuple[str, ...], request: Request, scene: Scene) -> TorqueModel | None:
        """For the execution of a plan. Only the attached objects of `scene` matter."""
        return self._set_up(names, request, scene)[1].loading


def _read_seed(group: JointGroup, seed: Trajectory | ArrayLike) -> Trajectory | Floats:
    if isinstance(seed, Trajectory):
        if seed.joint_names == group.names and seed.positions.shape[1] == group.space.nq:
            return seed
        if set(seed.joint_names) != set(group.names):
            raise InputError(f"the seed moves {list(seed.joint_names)}, but the request moves {list(group.names)}")
        order = JointGroup(group.robot, seed.joint_names).q_slices
        seed = np.hstack([seed.positions[:, order[name]] for name in group.names])
    try:
        path = np.array(seed, float)
    except (TypeError, ValueError):
        path = np.empty(0)
    if path.shape[1:] != (group.space.nq,) or not len(path) or not np.isfinite(path).all():
        raise InputError(f"a seed needs points of {group.space.nq} finite positions, for {list(group.names)}")
    return path
