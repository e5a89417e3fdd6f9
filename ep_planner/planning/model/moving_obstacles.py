"""The obstacles that move, set up for one request. Times count from the start of the trajectory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.obstacle_motion import ObstacleMotion
from ep_planner.collision.shapes import Pose
from ep_planner.geometry.product import Space
from ep_planner.planning.certificate.moving_obstacles import NO_PAIR, ClearanceCheck, prove_clear_of_moving
from ep_planner.planning.costs.sphere_collision import relax_ends
from ep_planner.planning.costs.sphere_model import AT_GOAL, AT_START, GAIN, WANTED, SphereModel, make_sphere_batch
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.obstacle_courses import ANGULAR, GROWTH, HORIZON, LEAST_SLACK, LINEAR
from ep_planner.robot.bodies import World
from ep_planner.trajectory.knots import Knots, QuinticBounds, bound

MOST_MOVING_OBSTACLES = 100
# The minimiser aims wider than it must, and softly: the next prediction will differ a little, but a margin that cannot
# be had must not cost the limits.
EXTRA_MARGIN = 0.02  # m
CAUTION = 1.4  # times the growth
WEIGHT = 0.05
_NO_COURSES, _FULL_WEIGHT = np.zeros((0, HORIZON + 1)), np.ones(1)


class MovingSolids(NamedTuple):
    origin: tuple[float, ...]  # in the root frame, as is the drift
    drift: ObstacleMotion
    solids: range  # as the seconds of pairs


class ObstacleCourses(NamedTuple):
    """The potential's data for M movers."""

    courses: Floats  # (M, 11) as in `encounters`
    starts: Ints  # (M + 1,) where each one's pairs begin among the model's; those before the first stand still
    duration: Floats  # (1,) s that the curve is taken to last
    weight: Floats  # (1,) of their potential, against that of what stands still


def no_courses(model: SphereModel) -> ObstacleCourses:
    return ObstacleCourses(_NO_COURSES, np.array([len(model.pairs)]), np.ones(1), _FULL_WEIGHT)


class MovingObstacles:
    """
    Attributes:
        world: its pairs are those of a body that the group moves and a mover's solid, in the order of the movers.
        padding: (P,) m that each must keep beyond the least margin, at time zero.
    """

    def __init__(self, world: World, movers: Sequence[MovingSolids], padding: Floats) -> None:
        self.world, self.padding, self._movers = world, padding, movers
        self._courses = np.array([(*at, *d.linear, *d.angular, d.growth, d.horizon) for at, d, _ in movers])
        self._starts = np.searchsorted(world.pairs[:, 1], [*(m.solids.start for m in movers), movers[-1].solids.stop])
        self._pair_courses = np.repeat(self._courses, np.diff(self._starts), axis=0)

    def required(self, least_margin: float) -> Floats:
        """(P,) m that each pair needs at time zero for a proof to begin."""
        return self.padding + least_margin + 2 * LEAST_SLACK

    def steering(self, model: SphereModel, margin: float) -> tuple[SphereModel, ObstacleCourses]:
        """The model with the movers' pairs after its own. Their margins grow from AT_START as time passes."""
        margins = np.full((len(self.padding), 4), math.inf)
        margins[:, AT_START], margins[:, GAIN] = margin + EXTRA_MARGIN + self.padding, 1.0
        margins[:, WANTED] = margins[:, AT_START]
        courses, starts = self._courses.copy(), len(model.pairs) + self._starts
        courses[:, GROWTH] *= CAUTION
        return self._joined(model, margins), ObstacleCourses(courses, starts, np.ones(1), np.full(1, WEIGHT))

    def frozen(self, model: SphereModel, margin: float, time: float, ends: Floats) -> SphereModel:
        """The model with the movers standing where they are at `time`, for a motion between two configurations."""
        poses = model.poses.copy()
        for origin, drift, solids in self._movers:
            T_then_now = drift.moved(Pose(origin), time).matrix @ Pose(tuple(-x for x in origin)).matrix
            own = slice(solids.start - len(model.frames), solids.stop - len(model.frames))
            poses[own] = poses[own] @ T_then_now[:3, :3].T
            poses[own, 3] += T_then_now[:3, 3]
        grown = self._pair_courses[:, GROWTH] * np.minimum(time, self._pair_courses[:, HORIZON])
        margins = np.ones((len(self.padding), 4))
        margins[:, : AT_GOAL + 1] = (margin + self.padding + grown)[:, None]
        movers = model._replace(poses=poses, pairs=self.world.pairs, margins=margins, sweep=0)
        relax_ends(movers, ends, make_sphere_batch(movers))
        return self._joined(model._replace(poses=poses), margins)

    def first_encounter(
        self, space: Space, knots: Knots, bounds: QuinticBounds, least_margin: float, budget: Deadline
    ) -> tuple[int, float, float] | None:
        """The first pair that cannot be proven to keep its distance, that distance, and the time.

        The proof begins at time zero, where no solid was found inside another. Until its first point, the arm waits.
        """
        if knots.times[0] > 0:
            rest = np.zeros((2, space.nv))
            wait = Knots(np.array([0.0, knots.times[0]]), knots.q[[0, 0]], rest, rest)
            if encounter := self.first_encounter(space, wait, bound(space, wait), least_margin, budget):
                return encounter
        world, courses, count = self.world, self._pair_courses, len(self.padding)
        balls = world.obstacles.hulls.balls[world.pairs[:, 1] - len(world.bodies.frames)]
        radii = np.linalg.norm(balls[:, :3] - courses[:, :LINEAR], axis=1) + balls[:, 3]
        speeds, turn_rates = np.linalg.norm(courses[:, LINEAR : ANGULAR + 3].reshape(-1, 2, 3), axis=2).T
        check = ClearanceCheck(
            courses,
            self.padding + least_margin,
            speeds + turn_rates * radii + courses[:, GROWTH],
            np.zeros(count),
            np.empty(count),
            np.zeros((len(world.tree.parents), 3)),
            np.empty(space.nq),
            np.empty_like(world.tree.placements),
            np.empty((STACK_SIZE, 2), np.int64),
        )
        time = float(knots.times[0])
        while time < math.inf:
            budget.check()
            time, pair = prove_clear_of_moving(world, space, knots, bounds, check, time)
            if pair != NO_PAIR:
                return pair, check.required[pair] + courses[pair, GROWTH] * min(time, courses[pair, HORIZON]), time
        return None

    def _joined(self, model: SphereModel, margins: Floats) -> SphereModel:
        pairs = np.concatenate([model.pairs, self.world.pairs])
        return model._replace(pairs=pairs, margins=np.concatenate([model.margins, margins]))
