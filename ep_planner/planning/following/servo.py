"""One step of following: prepare the scene, let the control law propose, and certify what it proposes."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.scene import Scene, has_same_solids
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.certify import Check, Fault, certify
from ep_planner.planning.deadline import NO_DEADLINE
from ep_planner.planning.following.contacts import MOST_CONTACTS, Dampers
from ep_planner.planning.following.control_law import ControlLaw, Cycle, make_control_law, propose
from ep_planner.planning.following.hindrances import Hindrance
from ep_planner.planning.following.stop import STOP_POINTS
from ep_planner.planning.following.targets import Command, TargetReader
from ep_planner.planning.following.task import Target, crosses_singularity
from ep_planner.planning.model.collision_checker import CollisionChecker, Refusal
from ep_planner.planning.model.obstacle_courses import HORIZON
from ep_planner.planning.plan import all_caveats
from ep_planner.planning.planner import Planner
from ep_planner.planning.problem.problem import Problem, problem_of_curve
from ep_planner.planning.request import Request
from ep_planner.robot.validation import SINGLE_AXIS
from ep_planner.trajectory.knots import Knots, resample, whole_nanoseconds
from ep_planner.trajectory.trajectory import Trajectory, from_knots

MOVING_STANDOFF = 0.04  # m that a moving obstacle is given besides the margin, since its next forecast will differ
SETTLED = 1e-5  # rad/s or m/s: with no more than this wanted, the arm comes to rest
LEAST_FORCE = 1e-4  # with which an inequality counts as holding the arm back
OUT_OF_REACH = 1e-3  # m of weighted error, that is left when nothing else holds the arm back
EASING, RECOVERY = 0.8, 1.002  # factors on the acceleration limits, after too great a torque and after a step without
LEAST_EASED = 0.02  # of the acceleration limits
SAME_TIME = 1e-6  # s: a step that begins so near to a point begins at it
SINGULARITY = "a singularity, or the edge of the workspace"
UNPROVEN = "nothing new was proven, and the trajectory that stands is not proven in this scene"


class Step(NamedTuple):
    trajectory: Trajectory
    held_back: tuple[str, ...]
    is_new: bool  # if not, it is the rest of the last one
    error: PlanningError | None = None  # why that is no longer proven


class _Setting:
    """A scene that is prepared for the control law and the certificate, from one state on."""

    def __init__(self, problem: Problem, request: Request, scene: Scene) -> None:
        self.problem, self.request, self.scene = problem, request, scene.copy()
        collision, options, nv = problem.collision, problem.collision.options, problem.group.space.nv
        self.needs = problem.needs._replace(may_end_deeper=False)
        self.distances, self.caveats = problem.start.distances, all_caveats(problem, problem.start.distances)
        self.is_relaxed = self._has_relaxed_pair()
        scratch = np.empty((STACK_SIZE, 2), np.int64), np.zeros((MOST_CONTACTS, 6)), np.empty(nv)
        no_courses = np.zeros((0, HORIZON + 1))
        aim = max(options.margin, 2.5 * options.least_margin)
        of_obstacle = collision.world.pairs[:, 1] >= collision.model.bodies
        standoffs = np.where(of_obstacle, aim, 2.5 * options.least_margin)
        standoffs[collision.guards] = collision.standoff
        self.dampers = collision.world, Dampers(collision.padding, standoffs, no_courses, *scratch)
        if moving := collision.moving_obstacles:
            standoffs = np.full(len(moving.padding), aim + MOVING_STANDOFF)
            self.moving_dampers = moving.world, Dampers(moving.padding, standoffs, moving.pair_courses, *scratch)
        else:
            self.moving_dampers = collision.world._replace(pairs=collision.world.pairs[:0]), self.dampers[1]

    def is_for(self, request: Request, scene: Scene) -> bool:
        own = self.scene
        same = request is self.request and scene.joint_positions == own.joint_positions
        return same and scene.forbidden == own.forbidden and has_same_solids(scene, own)

    def tighten(self, q: Floats) -> None:
        """A margin that is relaxed for a pair that began within it is restored as the pair parts."""
        if self.is_relaxed:
            found = self.problem.collision.distances(q, "start", ErrorCode.START_IN_COLLISION)
            if not isinstance(found, Refusal):
                self.distances = np.maximum(self.distances, found)
                self.caveats, self.is_relaxed = all_caveats(self.problem, self.distances), self._has_relaxed_pair()

    def _has_relaxed_pair(self) -> bool:
        collision = self.problem.collision
        return bool((self.distances - collision.padding < collision.options.least_margin).any())


class Servo:
    """Follows one stream of commands with the joints of a group. It serves one thread."""

    def __init__(self, planner: Planner, names: tuple[str, ...], period: float) -> None:
        self.period, self._cycle = period, Cycle.of(period)
        self._planner, self._group = planner, planner._prepared.group(names).group
        if others := [name for name in names if planner.robot.joints[name].type not in SINGLE_AXIS]:
            raise InputError(f"a follower moves only joints of one axis, and not {others}", ErrorCode.UNSUPPORTED)
        self._reader = TargetReader()
        self._setting: _Setting | None = None
        self._laws: dict[int, ControlLaw] = {}  # by the number of pose constraints
        self._eased = 1.0  # the share of the acceleration limits that the torques are thought to allow

    def step(
        self,
        last: Trajectory,
        since: float,
        command: Command,
        request: Request,
        scene: Scene,
        time: float,
        age: float = 0.0,
    ) -> Step:
        """Continue `last` from its time `since`: follow the command for a period, and then stop.

        Args:
            request: gives the other joints' positions, the scaling and the payload.
            time: of the step's start, on any clock, and `age`: how much earlier the command was given.
        """
        standing = _rest_of(last, since, self.period)
        try:
            is_same_scene = self._setting is not None and self._setting.is_for(request, scene)
            setting = self._setting if self._setting and is_same_scene else self._prepare(standing, request, scene)
        except PlanningError as error:
            return self._unproven(standing, (), error)
        collision, q = setting.problem.collision, standing.q[0]
        setting.tighten(q)
        target = self._reader.read(command, collision, q, standing.q[-1], time, self.period, age)
        knots, held_back = self._propose(setting, target, standing)
        if command is None and not collision.moving_obstacles and standing.v[0].any():
            knots = None  # the last trajectory's stop is the quickest
        if knots is not None:
            outcome = certify(setting.needs, knots, setting.distances, NO_DEADLINE)
            self._adapt_to_torques(outcome)
            if not isinstance(outcome, Fault):
                return Step(self._trajectory(knots, outcome, setting), held_back, True)
            held_back += (outcome.message,)
        outcome = certify(setting.needs, standing, setting.distances, NO_DEADLINE)
        if isinstance(outcome, Fault):
            return self._unproven(standing, held_back, outcome.error(collision))
        return Step(self._trajectory(standing, outcome, setting), held_back, False)

    def _prepare(self, standing: Knots, request: Request, scene: Scene) -> _Setting:
        self._setting = None
        planner, here = (
            self._planner,
            from_knots(self._group.names, self._group.space, Knots(*(x[:1] for x in standing))),
        )
        self._setting = _Setting(
            problem_of_curve(planner._prepared, planner.options, request, scene, here), request, scene
        )
        return self._setting

    def _propose(self, setting: _Setting, target: Target, standing: Knots) -> tuple[Knots | None, tuple[str, ...]]:
        """None if the arm should come to rest."""
        law, tree = self._law(setting, len(target.constraints.kinds)), setting.problem.collision.tree
        points = self._cycle.intervals + 1 + STOP_POINTS
        knots = Knots(np.zeros(points), *np.empty((3, points, len(law.wanted))))
        knots.q[0], knots.v[0], knots.a[0] = standing.q[0], standing.v[0], standing.a[0]
        (still, dampers), (moving, moving_dampers) = setting.dampers, setting.moving_dampers
        error = propose(law, still, dampers, moving, moving_dampers, target, self._cycle, knots)
        held_back = _hindrances(law, setting.problem.collision)
        speed = max(map(abs, (*law.wanted.tolist(), *knots.v[0].tolist())))
        if error > OUT_OF_REACH and speed < error and not held_back:
            held_back = ("the target is out of reach",)
        if len(target.constraints.kinds) and crosses_singularity(tree, target.constraints, knots.q, law.terms):
            return None, tuple(dict.fromkeys((*held_back, SINGULARITY)))
        return (None if speed < SETTLED else knots), held_back

    def _law(self, setting: _Setting, constraints: int) -> ControlLaw:
        needs = setting.problem.needs
        if constraints not in self._laws:
            frames = len(needs.collision.tree.parents)
            self._laws[constraints] = make_control_law(needs.rate_limits, self._group.soft, frames, constraints)
        law = self._laws[constraints]
        law.limits[:] = needs.rate_limits
        law.limits[1] *= self._eased
        return law

    def _adapt_to_torques(self, outcome: float | Fault) -> None:
        is_overloaded = isinstance(outcome, Fault) and outcome.check is Check.TORQUES
        self._eased = min(max(self._eased * (EASING if is_overloaded else RECOVERY), LEAST_EASED), 1.0)

    def _trajectory(self, knots: Knots, clearance: float, setting: _Setting) -> Trajectory:
        trajectory = from_knots(self._group.names, self._group.space, knots)
        trajectory.clearance, trajectory.caveats = clearance, setting.caveats
        if self._planner.options.feed_forward and (torque := setting.problem.needs.torque):
            trajectory.efforts = torque.efforts(trajectory)
        return trajectory

    def _unproven(self, standing: Knots, held_back: tuple[str, ...], error: PlanningError) -> Step:
        trajectory = from_knots(self._group.names, self._group.space, standing)
        trajectory.caveats = (f"{UNPROVEN}: {error}",)
        return Step(trajectory, tuple(dict.fromkeys((*held_back, str(error)))), False, error)


def _rest_of(last: Trajectory, since: float, period: float) -> Knots:
    """From a time on, with its clock starting there. From its end on, it stands for a period."""
    knots = last.knots
    after = int(knots.times.searchsorted(since + SAME_TIME))
    if after == len(knots.times):
        return Knots(np.array([0.0, round(period, 9)]), knots.q[[-1, -1]], *np.zeros((2, 2, knots.v.shape[1])))
    if since - knots.times[after - 1] < SAME_TIME:
        times, q, v, a = (column[after - 1 :] for column in knots)
    else:
        times, q, v, a = resample(last.space, knots, np.append(round(since, 9), knots.times[after:]))
    return Knots(whole_nanoseconds(times - times[0]), q, v, a)


def _hindrances(law: ControlLaw, collision: CollisionChecker) -> tuple[str, ...]:
    problem = law.problem
    count = problem.row_count[0]
    binding = set(map(tuple, problem.tags[:count][problem.forces[:count] > LEAST_FORCE].tolist()))
    return tuple(dict.fromkeys(_describe(kind, index, collision) for kind, index in sorted(binding)))


def _describe(kind: int, index: int, collision: CollisionChecker) -> str:
    if kind == Hindrance.STILL_PAIR:
        return collision.model.describe(collision.pair(index), "is near")
    if kind == Hindrance.MOVING_PAIR:
        return collision.model.describe(collision.model.moving_pairs[index], "gives way to")
    if kind == Hindrance.SINGULARITY:
        return SINGULARITY
    limit = "velocity" if kind == Hindrance.VELOCITY_LIMIT else "position"
    return f"the {limit} limit of {collision.group.joint_of_v[index]!r}"
