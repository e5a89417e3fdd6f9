"""Seeded problems for any robot, made with the referee alone."""

import numpy as np
from arms import obstacle, request_message, scene_message
from scipy.spatial.transform import Rotation

ATTEMPTS = 2000


def free_posture(referee, names, rng):
    """Random positions, within the limits, at which nothing in the referee's scene touches."""
    low, high = np.clip([referee.position_limits(name) for name in names], -np.pi, np.pi).T
    for _ in range(ATTEMPTS):
        posture = rng.uniform(low, high)
        if not touches(referee, names, posture):
            return posture
    raise LookupError("the robot touches something at every posture tried")


def touches(referee, names, posture):
    return referee.first_contact({}, names, np.array([posture])) is not None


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


def random_problem(referee, names, rng, obstacles=5):
    """A scene and a request whose ends are free, with obstacles where the straight way between them would pass.

    A path need not exist. The referee is left with the scene set.
    """
    referee.set_scene({})
    start, goal = free_posture(referee, names, rng), free_posture(referee, names, rng)
    moving = [index for index, item in enumerate(referee.links.geometryObjects) if item.parentJoint]
    placed = []
    for _ in range(10 * obstacles):
        touches(referee, names, start + rng.uniform(0.2, 0.8) * (goal - start))  # which also poses the robot
        link = referee.world_data.oMg[int(rng.choice(moving[len(moving) // 2 :]))].translation
        candidate = random_obstacle(f"obstacle{len(placed)}", link + rng.normal(0, 0.1, 3), rng)
        referee.set_scene(scene_message(candidate))
        if not (touches(referee, names, start) or touches(referee, names, goal)):
            placed.append(candidate)
        if len(placed) == obstacles:
            break
    referee.set_scene(scene_message(*placed))
    return scene_message(*placed), request_message(names, start, goal)
