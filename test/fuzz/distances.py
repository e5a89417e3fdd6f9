"""The least distance between two bodies over a motion, by coal."""

from typing import NamedTuple

import coal
import numpy as np
from scipy.optimize import minimize_scalar

from fuzz.robots import Body

REQUEST = coal.DistanceRequest()
REQUEST.gjk_tolerance, REQUEST.gjk_max_iterations, REQUEST.enable_signed_distance = 1e-8, 500, False


class Approach(NamedTuple):
    a: Body
    b: Body  # the obstacle, if either is one
    least: float  # less the margin that a moving obstacle has grown by then
    way: np.ndarray  # from b to a, at that moment
    at_ends: float  # the lesser of the distances at the start and at the end


def gap(a, T_world_a, b, T_world_b):
    """The distance, and the way from b to a."""
    result = coal.DistanceResult()
    first = coal.Transform3s(T_world_a[:3, :3], T_world_a[:3, 3] - T_world_b[:3, 3])  # near the origin, for precision
    distance = coal.distance(a.shape, first, b.shape, coal.Transform3s(T_world_b[:3, :3]), REQUEST, result)
    return max(distance, 0.0), result.getNearestPoint1() - result.getNearestPoint2()


def closest_approach(motion, a, b, enough):
    """Distances above `enough` are not refined."""
    A, B = motion.poses(a), motion.poses(b)
    growth, horizon = b.twist[3:] if b.twist else (0.0, 0.0)
    grown, steps = growth * np.minimum(motion.times, horizon), np.diff(np.linalg.inv(B) @ A, axis=0)
    steps = np.linalg.norm(steps[:, :3, 3], axis=1) + a.radius * np.linalg.norm(steps[:, :3, :3], axis=(1, 2))
    travel = np.r_[0, np.cumsum(steps)] + grown

    first, last = gap(a, A[0], b, B[0]), gap(a, A[-1], b, B[-1])
    found, i = {0: first, len(A) - 1: (last[0] - grown[-1], last[1])}, 0
    while (least := min(distance for distance, _ in found.values())) > 0 and i < len(A) - 1:
        if i not in found:
            distance, way = gap(a, A[i], b, B[i])
            found[i] = distance - grown[i], way
        safe = max(found[i][0] - min(least, enough), 1e-3)  # samples within this much travel can be no nearer
        i = max(i + 1, int(np.searchsorted(travel, travel[i] + safe)) - 1)
    best = min(found.values(), key=lambda item: item[0])

    def between(t):
        nonlocal best
        distance, way = gap(a, motion.poses(a, t)[0], b, motion.poses(b, t)[0])
        distance -= growth * min(t, horizon)
        best = (distance, way) if distance < best[0] else best
        return distance

    for distance, before, after in _dips(found)[:3]:
        if best[0] > 0 and distance < min(best[0], enough) + 0.01 and travel[-1] > 1e-9:
            span = motion.times[[before, after]]
            minimize_scalar(between, bounds=span, method="bounded", options={"xatol": 1e-3 * np.ptp(span)})
    return Approach(a, b, *best, min(first[0], last[0]))


def _dips(found):
    """The local minima among the samples, the deepest first, each with the samples on either side."""
    order = sorted(found)
    triples = zip([order[0], *order[:-1]], order, [*order[1:], order[-1]], strict=True)
    return sorted((found[i][0], h, j) for h, i, j in triples if found[i][0] <= min(found[h][0], found[j][0]))
