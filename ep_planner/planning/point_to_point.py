"""One start and one goal: what a curve between them must keep clear of, and its certificate."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning.certificate.caveats import scene_caveats
from ep_planner.planning.certificate.certify import Fault, certify
from ep_planner.planning.constraints.goals import require_constraints
from ep_planner.planning.costs.potential import UNCONSTRAINED, ArmPotential, Costs, SampleConstraints, make_field
from ep_planner.planning.costs.sphere_model import AT_GOAL, AT_START, WANTED, SphereModel
from ep_planner.planning.costs.torque import NO_TORQUE_COST, TorqueCost
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.solutions import IkSolutions
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.moving_obstacles import ObstacleCourses
from ep_planner.planning.problem import StartState
from ep_planner.planning.seeds.rrt_connect import sample_path
from ep_planner.planning.timing.duration import SHORTEST_DURATION, least_duration, refuse_endless
from ep_planner.planning.timing.retiming import slowed
from ep_planner.reduction.avoidance import AvoidancePotential
from ep_planner.trajectory.knots import Knots
from ep_planner.trajectory.trajectory import Trajectory

FIRMNESS = 0.1  # m or rad: a path rule with a tighter bound weighs more than the obstacles, in proportion
FADE = 0.07  # m of margin regained per rad of path, at phase² = 1


class EnergyWeights(NamedTuple):
    """The weights of the energy objective: see `torque_cost`."""

    torque: float
    kinetic: float


class PointToPoint:
    """Raises PlanningError if the goal, which messages call `name`, is in collision or past a limit or constraint.

    With `postures`, the minimiser may move the end to any other configuration that meets their target.

    Attributes:
        encounter: when a moving obstacle was in the way of the last curve that had no other fault.
        slowing: of a guess, once torque has been found to matter.
    """

    def __init__(
        self,
        stage: CollisionModel,
        start: StartState,
        start_distances: Floats,
        goal: Floats,
        budget: Deadline,
        name: str = "goal",
        postures: IkSolutions | None = None,
    ) -> None:
        self.stage, self.start, self.budget, self.space = stage, start, budget, start.group.space
        self.postures = postures
        require_constraints(stage, start, goal, name)
        self.ends = np.array([start.q, goal])
        self.goal_distances = stage.end_distances(goal, name, ErrorCode.GOAL_IN_COLLISION)
        if start.loading:
            start.loading.require_held(goal, name)
        self.slowing: float | None = None
        self._start_distances, self.distances = start_distances, np.minimum(start_distances, self.goal_distances)
        self.travel = start.group.steps_between(start.q, goal)
        self.least_duration = least_duration(self.travel, start.limits)
        refuse_endless(self.least_duration)
        self.model = stage.spheres(self.ends)
        self.moving = bool(start.rates.any())
        self.encounter: float | None = None
        self.stays = not self.moving and not self.travel.any()
        self._hull = np.minimum(start.q, goal), np.maximum(start.q, goal)
        self.span = start.within_corridor(self.widened(*start.group.soft))

    def widened(self, lower: Floats, upper: Floats) -> Floats:
        """(2, nq) a range of positions that also holds the ends and any via points."""
        return np.array([np.minimum(lower, self._hull[0]), np.maximum(upper, self._hull[1])])

    def stay(self) -> Trajectory | None:
        """The trajectory for a goal at which the arm already rests."""
        rest = np.zeros((2, self.space.nv))
        return self.accept(Knots(np.array([0, SHORTEST_DURATION]), self.ends, rest, rest))[0]

    def field(self, length: float, required: SampleConstraints = UNCONSTRAINED, moving: bool = False) -> ArmPotential:
        """The potential's data, for a path of this length. It feels the obstacles that move only if told to."""
        model, moving_obstacles = self.model._replace(margins=self.model.margins.copy()), None
        if moving and self.stage.traffic:
            model, moving_obstacles = self.stage.traffic.steering(model, self.stage.options.margin)
        return self._field(model, self.stage.forbidden.avoidance(self.ends), length, required, moving_obstacles)

    def _field(
        self,
        model: SphereModel,
        avoidance: AvoidancePotential,
        length: float,
        required: SampleConstraints,
        moving_obstacles: ObstacleCourses | None,
    ) -> ArmPotential:
        if (constraints := self.start.tool.constraints).kinds.size:
            firmness = np.maximum(FIRMNESS / constraints.bounds.min(axis=1), 1.0)
            required = required._replace(path=constraints._replace(weights=constraints.weights * firmness))
        return make_field(model, self.space, avoidance, FADE * length, required, moving_obstacles)

    def sample(self, seed: int, batches: int, margin: float) -> Floats | None:
        """A seed path from the sampling planner, whose spheres keep `margin` metres, besides the padding.

        It takes moving obstacles to stand where they were last in the way.
        """
        model = self.model._replace(margins=self.model.margins.copy())
        if self.stage.traffic and self.encounter is not None:
            model = self.stage.traffic.frozen(model, self.stage.options.margin, self.encounter, self.ends)
        model.margins[:, WANTED] += margin - self.stage.options.margin
        model.margins[:, AT_START : AT_GOAL + 1] += min(margin, 0.0) - 1e-3
        field = self._field(model, self.stage.forbidden.balls(self.ends), 0.0, UNCONSTRAINED, None)
        around = np.clip(self.span, self._hull[0] - np.pi, self._hull[1] + np.pi)
        box = self.start.group.by_tangent(around - self.start.q, np.pi)
        costs = Costs(field, self.torque_cost())
        return sample_path(costs, self.ends, self.span, box, seed, batches, self.stage.costly, self.budget)

    def make_room_for(self, trajectory: Trajectory) -> None:
        """Let curves pass the soft limits as far as this one, which has via points, does."""
        self._hull = trajectory.positions.min(axis=0), trajectory.positions.max(axis=0)
        self.span = self.start.within_corridor(self.widened(*self.start.group.soft))

    def accept(self, knots: Knots, most_slowing: float = 1.0) -> tuple[Trajectory, None] | tuple[None, Fault]:
        """Certify a curve, which may be slowed by up to this factor for its torques."""
        start, distances = self.start, self.distances
        if self.postures:  # the minimiser may have moved the end
            distances = np.minimum(self._start_distances, self.stage.at_other_end(self.goal_distances, knots.q[-1]))
        outcome = certify(self.stage, knots, start.limits, self.span, distances, self.budget, start.tool, start.loading)
        if isinstance(outcome, Fault):
            if outcome.code is ErrorCode.OVERLOADED and outcome.excess <= most_slowing:
                return self.accept(slowed(start.group, knots, outcome.excess * knots.times[-1]))
            forced = self.slowing and outcome.code is ErrorCode.CONSTRAINT_VIOLATED and outcome.constraint < 0
            if not forced:  # by its torques, past some other limit
                self.budget.causes.add(outcome.code)
            if outcome.code is ErrorCode.PATH_BLOCKED:
                self.encounter = outcome.time
            if not self.budget.obstacle:
                self.budget.obstacle = f"on the first way tried, {outcome.message}"
                self.budget.witness = partial(outcome.error, self.stage, knots)
            return None, outcome
        caveats = scene_caveats(self.stage, distances)
        return Trajectory(start.group.names, *knots, outcome, caveats, _space=self.space), None

    def torque_cost(self, energy: EnergyWeights | None = None) -> TorqueCost:
        """The cost of torque: none until it matters, or is the objective."""
        loading = self.start.loading
        return loading.torque_cost(self.ends, *energy or ()) if loading and (energy or self.slowing) else NO_TORQUE_COST
