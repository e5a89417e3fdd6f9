"""Random numbers, directions and poses."""

import math

import numpy as np
import pinocchio as pin
from scipy.spatial.transform import Rotation

import ep_planner as ep


def spread(rng, low, high):
    """Uniform in the logarithm."""
    return float(math.exp(rng.uniform(math.log(low), math.log(high))))


def one_of(rng, items):
    return items[rng.integers(len(items))]


def unit(rng):
    way = rng.normal(size=3)
    return way / np.linalg.norm(way)


def placement(rng, reach):
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix() if rng.random() < 0.7 else np.eye(3)
    return pin.SE3(turn, rng.uniform(-reach, reach, 3))


def pose(T):
    """The planner's form of one of Pinocchio's."""
    return ep.Pose(tuple(T.translation), tuple(Rotation.from_matrix(np.array(T.rotation)).as_quat()))
