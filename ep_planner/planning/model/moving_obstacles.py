"""The obstacles that move, and their predicted courses. Times count from the start of the trajectory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.obstacle_motion import ObstacleMotion
from ep_planner.planning.model.obstacle_courses import GROWTH, HORIZON, LEAST_SLACK
from ep_planner.robot.bodies import World

MOST_MOVING_OBSTACLES = 100


class MovingSolids(NamedTuple):
    """One obstacle."""

    origin: tuple[float, ...]  # in the root frame, as is its motion
    motion: ObstacleMotion
    solids: range  # as the second members of pairs


class MovingObstacles:
    """
    Attributes:
        world: its pairs are those of a body that the group moves and a moving solid, in the order of the obstacles.
        padding: (P,) m that each must keep beyond the least margin, at time zero.
        courses, pair_courses: (M, 11) of each obstacle and (P, 11) of each pair, as `obstacle_courses` lays them out.
        starts: (M + 1,) where each obstacle's pairs begin.
    """

    def __init__(self, world: World, obstacles: Sequence[MovingSolids], padding: Floats) -> None:
        self.world, self.obstacles, self.padding = world, obstacles, padding
        self.courses = np.array([(*at, *m.linear, *m.angular, m.growth, m.horizon) for at, m, _ in obstacles])
        firsts = [obstacle.solids.start for obstacle in obstacles]
        self.starts = np.searchsorted(world.pairs[:, 1], [*firsts, obstacles[-1].solids.stop])
        self.pair_courses = np.repeat(self.courses, np.diff(self.starts), axis=0)

    def required(self, least_margin: float) -> Floats:
        """(P,) m that each pair needs at time zero for a proof to begin."""
        return self.padding + least_margin + 2 * LEAST_SLACK

    def grown_margins(self, time: float) -> Floats:
        """(P,) m by which each pair's margin has grown."""
        return np.asarray(self.pair_courses[:, GROWTH] * np.minimum(time, self.pair_courses[:, HORIZON]))
