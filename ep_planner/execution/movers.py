"""Which of the reported obstacles move."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ep_planner._jit import Floats
from ep_planner.collision.obstacle_motion import ObstacleMotion
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.shapes import ORIGIN, Pose, Solid, Sphere
from ep_planner.execution.obstacle import Obstacle
from ep_planner.execution.prediction import Forecast, Track
from ep_planner.execution.settings import Settings
from ep_planner.planning.model.moving_obstacles import MOST_MOVING_OBSTACLES

ESTIMATE_LIFETIME = 0.5  # s without a new pose, after which an obstacle stands where it was last seen
STAMP_AGES = (-0.25, 1.0)  # s: on arrival, a stamp outside these comes from another clock
NOISE_SHARE = 1 / 3  # of the perception error, that a reported coordinate's standard deviation is at least


class _Part(NamedTuple):
    """A rigid obstacle, or one sphere of a swarm."""

    obstacle: Obstacle
    track: Track
    forecast: Forecast | None


class Movers:
    """Follows the obstacles of `Surroundings`, by the same names."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.moving: dict[str, dict[int, Forecast]] = {}
        """The forecasts of each obstacle that has any: by the sphere's index in a swarm, else at zero."""
        self._parts: dict[str, list[_Part]] = {}
        self._unchecked: set[str] = set()

    def see(self, name: str, obstacle: Obstacle) -> None:
        known = self._parts.get(name, [])
        if (
            obstacle.carried
            or obstacle.stamp is None
            or (obstacle.swarm and len(obstacle.solids) > MOST_MOVING_OBSTACLES)
        ):
            self.forget(name)
            return
        if obstacle.swarm:
            spheres = [replace(obstacle, solids=(Solid(s.shape),), pose=s.pose) for s in obstacle.placed]
            parts = [self._follow(sphere, part) for sphere, part in zip(spheres, _matched(spheres, known), strict=True)]
        else:
            parts = [self._follow(obstacle, known[0] if known else None)]
        self._parts[name] = parts
        self._list(name, {index: part.forecast for index, part in enumerate(parts) if part.forecast})
        self._unchecked.add(name)

    def forget(self, name: str) -> None:
        self._parts.pop(name, None)
        self.moving.pop(name, None)

    def expire(self, now: float) -> bool:
        """End the estimates that no new pose has borne out. Returns whether there were any."""
        over = [name for name, parts in self.moving.items() if all(part.until < now for part in parts.values())]
        for name in over:
            del self.moving[name]
        return bool(over)

    def misdated(self, now: float) -> dict[str, float]:
        """The age of each moving obstacle whose stamp cannot be from this clock, so that its forecast is void."""
        ages = {name: now - next(iter(parts.values())).stamp for name, parts in self.moving.items()}
        new, self._unchecked = self._unchecked, set()
        return {name: age for name, age in ages.items() if age < STAMP_AGES[0] or (name in new and age > STAMP_AGES[1])}

    def vouch(self) -> None:
        """Take the stamps seen so far to be from this clock, however old they are."""
        self._unchecked.clear()

    def _list(self, name: str, forecasts: dict[int, Forecast]) -> None:
        self.moving.pop(name, None)
        if forecasts:
            self.moving[name] = forecasts

    def _follow(self, obstacle: Obstacle, known: _Part | None) -> _Part:
        assert obstacle.stamp is not None
        settings = self.settings
        if known and (known.obstacle.solids, known.obstacle.frame) == (obstacle.solids, obstacle.frame):
            track = known.track
        else:
            track = Track(_radius(obstacle.solids), NOISE_SHARE * settings.perception_error)
        estimate, until = track.see(obstacle.stamp, obstacle.pose), obstacle.stamp + ESTIMATE_LIFETIME
        if obstacle.twist is not None:
            estimate, until = (np.array(obstacle.twist), 0.0) if any(obstacle.twist) else None, math.inf
        if estimate is None:
            return _Part(obstacle, track, None)
        (linear, angular), doubt = estimate[0].reshape(2, 3), estimate[1]
        speed = float(np.linalg.norm(linear) + np.linalg.norm(angular) * track.radius)
        growth = max(settings.prediction_error * speed, doubt)
        drift = ObstacleMotion(tuple(linear), tuple(angular), growth, settings.prediction_horizon)
        where = obstacle.solids, obstacle.frame, obstacle.pose, obstacle.stamp
        return _Part(obstacle, track, Forecast(*where, drift, obstacle.padding, until))


def _radius(solids: tuple[Solid, ...]) -> float:
    """How far from the origin the points that a turn displaces may lie."""
    turning = [solid for solid in solids if not (isinstance(solid.shape, Sphere) and solid.pose == ORIGIN)]
    balls = pack_obstacles(turning).hulls.balls[: len(turning)] if turning else np.zeros((1, 4))
    return float((np.linalg.norm(balls[:, :3], axis=1) + balls[:, 3]).max())


def _matched(spheres: list[Obstacle], known: list[_Part]) -> list[_Part | None]:
    """For each sphere, the known one that it most likely is."""
    matches: list[_Part | None] = [None] * len(spheres)
    if known and spheres and (stamp := spheres[0].stamp) is not None:
        expected = np.array([_expected(part, stamp).position for part in known])
        centres: Floats = np.array([sphere.pose.position for sphere in spheres])
        for new, old in zip(*linear_sum_assignment(np.linalg.norm(centres[:, None] - expected, axis=2)), strict=True):
            matches[new] = known[old]
    return matches


def _expected(part: _Part, time: float) -> Pose:
    if (forecast := part.forecast) and forecast.stamp <= time <= forecast.stamp + ESTIMATE_LIFETIME:
        return forecast.drift.moved(forecast.pose, time - forecast.stamp)
    return part.obstacle.pose
