"""Self-collision pairs: which of a robot's bodies are checked against each other."""

import itertools

import numpy as np

from ep_planner._jit import Ints
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.robot.bodies import Geometry, World, measure
from ep_planner.robot.description import ROAMING_JOINTS, JointType
from ep_planner.robot.kinematics import BALL
from ep_planner.robot.model import Robot

TOUCH_TRIALS = 300  # random configurations in all of which a pair must touch to be exempt


def self_pairs(robot: Robot, geometry: Geometry) -> Ints:
    """(P, 2) bodies, the later first, that are neither rigidly joined nor exempt.

    An SRDF says which are exempt. Without one, only neighbours are, and links that always touch.
    """
    frames, owners = geometry.bodies.frames, geometry.owners
    exempt = robot.semantics.exempt_pairs if robot.semantics else neighbours(robot)
    found = [
        (a, b)
        for b, a in itertools.combinations(range(len(owners)), 2)
        if frames[a] != frames[b] and frozenset((owners[a], owners[b])) not in exempt
    ]
    pairs = np.array(sorted(found), np.int64).reshape(-1, 2)
    return pairs if robot.semantics else pairs[~always_touch(robot, geometry, pairs)]


def neighbours(robot: Robot) -> set[frozenset[str]]:
    """Each link with the nearest one above it that has a solid, if at most one joint between them moves."""
    above: dict[str, tuple[str, int]] = {}  # that link, and the moving joints on the way to it
    for joint in robot.joints.values():
        has_solid = bool(robot.links[joint.parent].solids)
        link, moving = (joint.parent, 0) if has_solid else above.get(joint.parent, (joint.parent, 0))
        above[joint.child] = link, moving + (2 if joint.type in ROAMING_JOINTS else joint.type is not JointType.FIXED)
    return {frozenset((child, link)) for child, (link, moving) in above.items() if moving <= 1}


def assumed_exempt_pairs(robot: Robot, geometry: Geometry) -> list[tuple[str, str]]:
    """The pairs of links with solids that are left unchecked though no SRDF says that they may touch."""
    if robot.semantics and not robot.semantics.pairs_assumed:
        return []
    owners = geometry.owners
    checked = {(owners[b], owners[a]) for a, b in self_pairs(robot, geometry).tolist()}
    return [pair for pair in itertools.combinations(dict.fromkeys(owners), 2) if pair not in checked]


def always_touch(robot: Robot, geometry: Geometry, pairs: Ints) -> np.ndarray:
    """Which of the pairs touch in every one of `TOUCH_TRIALS` random configurations."""
    random, touching, nothing = np.random.default_rng(0), np.ones(len(pairs), bool), pack_obstacles([])
    lower, upper = np.empty((2, len(robot.flat.neutral)))
    for name, limits in robot.limits.items():
        middle = np.clip(0.0, limits.lower, limits.upper)
        lower[robot.q_slice(name)] = max(limits.lower, middle - 2 * np.pi)
        upper[robot.q_slice(name)] = min(limits.upper, middle + 2 * np.pi)
    for _ in range(TOUCH_TRIALS):
        if not touching.any():
            break
        q = random.uniform(lower, upper)
        for start in robot.flat.tree.q_index[robot.flat.tree.motions >= BALL]:
            quaternion = random.normal(size=4)
            q[start : start + 4] = quaternion / np.linalg.norm(quaternion)
        touching[touching] = (
            measure(World(robot.flat.tree, geometry.bodies, nothing, pairs[touching]), q, 1e-6, 0.5) <= 0
        )
    return touching
