"""A robot's serial chains: its arms, its torso and its fingers."""

from collections import Counter

from ep_planner.robot.description import Joint, JointType
from ep_planner.robot.model import Robot


def joint_chains(robot: Robot) -> list[list[Joint]]:
    """The moving joints, cut wherever the tree of them branches."""
    moving, carrier = [], {robot.root_link: ""}  # the nearest moving joint above each link
    for joint in robot.joints.values():
        carrier[joint.child] = carrier[joint.parent] if joint.type is JointType.FIXED else joint.name
        moving += [joint] * (joint.type is not JointType.FIXED)
    branches, chains = Counter(carrier[joint.parent] for joint in moving), dict[str, list[Joint]]()
    for joint in moving:
        above = carrier[joint.parent]
        chains[joint.name] = [*(chains.pop(above) if above and branches[above] == 1 else ()), joint]
    return list(chains.values())
