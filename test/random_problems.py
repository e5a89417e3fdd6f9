"""Seeded problems for any robot, made with the referee alone."""

from itertools import pairwise

import numpy as np
from arms import obstacle, request_message, scene_message
from scipy.spatial.transform import Rotation

ATTEMPTS = 2000
WITNESS_STEP = 0.04  # rad between the samples of the path that is kept free
WITNESS_ROOM = 0.03  # m that obstacles leave around those samples


def free_posture(referee, names, rng):
    """Random positions, within the limits, at which nothing in the referee's scene touches."""
    low, high = np.clip([referee.position_limits(name) for name in names], -np.pi, np.pi).T
    for _ in range(ATTEMPTS):
        posture = rng.uniform(low, high)
        if not touches(referee, names, posture):
            return posture
    raise LookupError("the robot touches something at every posture tried")


def touches(referee, names, posture):
    return referee.contact(dict(zip(names, posture, strict=True))) is not None


def random_obstacle(name, position, rng):
    """Any kind of primitive, among them plates and wires thin enough to slip between samples."""
    kind, size = [
        ("box", rng.uniform(0.03, 0.25, 3)),
        ("box", (0.001, *rng.uniform(0.1, 0.35, 2))),
        ("sphere", [rng.uniform(0.005, 0.1)]),
        ("cylinder", rng.uniform((0.01, 0.01), (0.4, 0.1))),
        ("cylinder", (rng.uniform(0.2, 0.6), 0.001)),
        ("capsule", rng.uniform((0.05, 0.01), (0.4, 0.06))),
    ][rng.integers(6)]
    return obstacle(name, kind, size, position, Rotation.from_quat(rng.normal(size=4)).as_quat())


def free_path(referee, names, rng):
    """Samples of a path in two straight legs, none of which touches anything in the referee's scene."""
    for _ in range(ATTEMPTS):
        start, goal, aside = (free_posture(referee, names, rng) for _ in range(3))
        corners = start, (start + goal + 2 * aside) / 4, goal
        legs = [np.linspace(a, b, int(np.linalg.norm(b - a) / WITNESS_STEP) + 2) for a, b in pairwise(corners)]
        if not any(touches(referee, names, posture) for posture in rng.permutation(np.vstack(legs))):
            return np.vstack(legs)
    raise LookupError("the robot touches something on every path tried")


def widened(item, room):
    (primitive,) = item["primitives"]
    radius = {"box": None, "sphere": 0}.get(primitive["type"], 1)
    sizes = [size + room * (1 if index == radius else 2) for index, size in enumerate(primitive["dimensions"])]
    return item | {"primitives": [primitive | {"dimensions": sizes}]}


def random_problem(referee, names, rng, obstacles=5, solvable=True):
    """A scene and a request, with obstacles about the straight way from the start to the goal.

    If `solvable`, they leave room for one detour, which the planner is not told. Otherwise only the ends are sure to
    be free, and may be as near to contact as chance has it. The referee is left with the scene set.
    """
    referee.set_scene({})
    kept = free_path(referee, names, rng) if solvable else [free_posture(referee, names, rng) for _ in range(2)]
    start, goal = kept[0], kept[-1]
    moving = [index for index, item in enumerate(referee.links.geometryObjects) if item.parentJoint]
    placed = []
    for _ in range(10 * obstacles):
        touches(referee, names, start + rng.uniform(0.2, 0.8) * (goal - start))  # which also poses the robot
        link = referee.world_data.oMg[int(rng.choice(moving[len(moving) // 2 :]))].translation
        candidate = random_obstacle(f"obstacle{len(placed)}", link + rng.normal(0, 0.1, 3), rng)
        referee.set_scene(scene_message(widened(candidate, WITNESS_ROOM * solvable)))
        in_the_way = any(touches(referee, names, posture) for posture in rng.permutation(kept))
        if not in_the_way and not any(referee.first_contact({}, names, end[None]) for end in (start, goal)):
            placed.append(candidate)
        if len(placed) == obstacles:
            break
    referee.set_scene(scene_message(*placed))
    return scene_message(*placed), request_message(names, start, goal)
