"""A robot: its links, joints, limits and groups."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.hull_trees import primitive_size
from ep_planner.collision.shapes import MAX_LENGTH, QUATERNION_TOLERANCE, Mesh, Solid
from ep_planner.errors import InputError
from ep_planner.robot.description import CartesianLimits, Joint, JointType, JointValues, Limits, Link, Mimic, Semantics
from ep_planner.robot.flatten import Mount, flatten, joint_motions, lay_out
from ep_planner.robot.forces import TreeForces
from ep_planner.robot.inertias import GRAVITY, frame_inertias
from ep_planner.robot.jacobian import point_jacobian
from ep_planner.robot.kinematics import BALL, SLIDE, Tree, frame_matrices
from ep_planner.robot.validation import (
    complete_axis_limits,
    complete_limits,
    keep_follower_ranges,
    order_joints,
    resolve_mimic,
)


class FlatRobot(NamedTuple):
    """A robot as the kernels read it."""

    tree: Tree
    mounts: Mapping[str, Mount]  # of each link
    mimics: Mapping[str, Mimic]  # the free joint that moves each moving joint; itself, if it is free
    neutral: Floats  # (nq,) the configuration with every joint at zero
    inertias: Floats  # as `frame_inertias` gives them


class UrdfSource(NamedTuple):
    """The text that a robot was read from, and the folder at which the search for its meshes starts."""

    text: str | bytes
    folder: Path | None


class Robot:
    """A tree of links. It never changes once made.

    Attributes:
        joint_names: the joints that move of their own accord, depth first. Mimic joints fold into their leaders.
        root_frames: the names that mean the root link's frame.
        groups: the `joint_names` of each planning group.
        limits: those of each of `joint_names`, with every rate filled in. An effort that is not known is None.
        axis_limits: for a joint whose coordinates differ in their limits, those of each.
        assumed_limits: for each joint that lacked some, the rates that were assumed.
        unkept_ranges: the mimic joints whose ranges `limits` do not keep, each with its leader.
        periodic_joints: the continuous joints that a whole turn brings back, with all that mimic them.
        flat, source, cartesian_limits: for the other packages of ep_planner; not part of its public surface.
    """

    def __init__(
        self,
        name: str,
        links: Sequence[Link],
        joints: Sequence[Joint],
        semantics: Semantics | None = None,
        source: UrdfSource | None = None,
        cartesian_limits: CartesianLimits | None = None,
    ) -> None:
        self.name, self.semantics, self.source, self.cartesian_limits = name, semantics, source, cartesian_limits
        self.root_link, ordered = order_joints(links, joints)
        self.root_frames = frozenset(("", self.root_link, *(semantics.root_aliases if semantics else ())))
        self.links = {link.name: link for link in links}
        self.link_names = (self.root_link, *(joint.child for joint in ordered))
        self.joints = {joint.name: joint for joint in ordered}
        mimics = {j.name: resolve_mimic(j, self.joints) for j in ordered if j.type is not JointType.FIXED}
        free = [joint for joint in ordered if joint.name in mimics and not joint.mimic]
        self.joint_names = tuple(joint.name for joint in free)
        self.groups = {
            group: tuple(dict.fromkeys(name for name in names if name in self.joint_names))
            for group, names in (semantics.groups if semantics else {}).items()
        }
        self.limits: dict[str, Limits] = {}
        self.axis_limits: dict[str, tuple[Limits, ...]] = {}
        self.assumed_limits: dict[str, tuple[str, ...]] = {}
        self.unkept_ranges: dict[str, str] = {}
        self.periodic_joints: set[str] = set()
        for joint in free:
            followers = [(self.joints[name], rule) for name, rule in mimics.items() if rule.leader == joint.name]
            limits, assumed = complete_limits(joint, followers)
            self.limits[joint.name], unkept = keep_follower_ranges(limits, followers)
            self.unkept_ranges |= dict.fromkeys(unkept, joint.name)
            if all(j.type is JointType.CONTINUOUS and r.multiplier % 1 == 0 for j, r in followers if r.multiplier):
                self.periodic_joints.add(joint.name)
            if joint.axis_limits:
                self.axis_limits[joint.name], assumed = complete_axis_limits(joint)
                self.limits[joint.name] = self.axis_limits[joint.name][0]
            if assumed:
                self.assumed_limits[joint.name] = assumed
        self._q_slices, self._v_slices = lay_out(free)
        tree, mounts = flatten(self.root_link, ordered, mimics, free)
        neutral = np.zeros(max((where.stop for where in self._q_slices.values()), default=0))
        neutral[tree.q_index[tree.motions >= BALL] + 3] = 1
        bodies = [(mounts[link.name], link.inertial) for link in links if link.inertial]
        self.flat = FlatRobot(tree, mounts, mimics, neutral, frame_inertias(len(tree.parents), bodies))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        links, joints = [*self.links.values()], [*self.joints.values()]
        return type(self), (self.name, links, joints, self.semantics, self.source, self.cartesian_limits)

    def q_slice(self, joint: str) -> slice:
        """Where one of `joint_names` lies in a configuration."""
        return self._q_slices[self._known(joint)]

    def v_slice(self, joint: str) -> slice:
        """Where one of `joint_names` lies in a velocity."""
        return self._v_slices[self._known(joint)]

    @property
    def states(self) -> dict[str, JointValues]:
        """The SRDF's named states. A name that several groups use is keyed as "group/name"."""
        states = self.semantics.states if self.semantics else {}
        uses = Counter(name for _, name in states)
        return {name if uses[name] == 1 else f"{group}/{name}": dict(at) for (group, name), at in states.items()}

    def state(self, name: str, group: str = "") -> JointValues:
        """The joint positions of a named state, for a `JointGoal` or a start.

        `group`, or a name of the form "group/name", chooses among the groups that use one name.
        """
        states = self.semantics.states if self.semantics else {}
        found = [key for key in states if name in (key[1], "/".join(key))]
        if len(found) > 1:
            found = [key for key in found if key[0] == group] or found
        if not found:
            remedy = f"use one of {', '.join(self.states)}" if states else "give an SRDF with a <group_state>"
            raise InputError(f"{self.name!r} has no state named {name!r}: {remedy}")
        if len(found) > 1:
            raise InputError(f"several groups have a state {name!r}: use one of {', '.join(map('/'.join, found))}")
        if unknown := [joint for joint in states[found[0]] if joint not in self.joints]:
            raise InputError(f"the state {name!r} names the joints {unknown}, which the URDF lacks: correct the SRDF")
        return dict(states[found[0]])

    def configuration(self, positions: JointValues) -> Floats:
        """The q with these positions. Joints left out are at zero; names not in `joint_names` are passed over."""
        q = self.flat.neutral.copy()
        for name, value in positions.items():
            if isinstance(value, float) and name in self._single_coordinates and -MAX_LENGTH <= value <= MAX_LENGTH:
                q[self._single_coordinates[name]] = value
            elif where := self._q_slices.get(name):
                q[where] = self._position(name, value)
        return q

    def link_poses(self, positions: JointValues) -> dict[str, Floats]:
        """Each link's (4, 4) pose in the root frame, at `configuration(positions)`."""
        matrices = frame_matrices(self.flat.tree, self.configuration(positions))
        return {link: matrices[frame] @ T_frame_link for link, (frame, T_frame_link) in self.flat.mounts.items()}

    def link_pose(self, link: str, positions: JointValues) -> Floats:
        """One link's (4, 4) pose in the root frame. Every joint that moves it needs a position."""
        if link not in self.links:
            raise InputError(f"the robot has no link {link!r}: use one of {list(self.link_names)}")
        tree, frame, needed = self.flat.tree, self.flat.mounts[link].frame, set()
        while frame:
            needed.add(tree.q_index[frame])
            frame = tree.parents[frame]
        if missing := [name for name, at in self._q_slices.items() if at.start in needed and name not in positions]:
            raise InputError(f"no position is given for {missing}, which move the link {link!r}")
        return self.link_poses(positions)[link]

    def jacobian(self, link: str, positions: JointValues) -> Floats:
        """(6, nv) from the joints' velocities to the link's: its origin's, then its angular one, along the root's axes.

        Every joint that moves the link needs a position. A mimic joint's share is in its leader's column.
        """
        origin, nv = self.link_pose(link, positions)[:3, 3], max((at.stop for at in self._v_slices.values()), default=0)
        return point_jacobian(self.flat.tree, self.configuration(positions), self.flat.mounts[link].frame, origin, nv)

    def mass_matrix(self, q: ArrayLike) -> Floats:
        """M (..., nv, nv), with kinetic energy vᵀ M v / 2, at configurations (..., nq)."""
        return self._forces.mass_matrix(q)

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Floats:
        """The joints' torques or forces (..., nv) that give acceleration `a` at (q, v). Batches broadcast.

        The root link is fixed, and gravity is 9.81 m/s² down its z axis. A mimic joint's share falls on its leader.
        """
        return self._forces.inverse_dynamics(q, v, a)

    @cached_property
    def _single_coordinates(self) -> dict[str, int]:
        """Where each joint of one coordinate lies in q."""
        return {name: at.start for name, at in self._q_slices.items() if at.stop - at.start == 1}

    @cached_property
    def _forces(self) -> TreeForces:
        return TreeForces(self.flat.tree, required_inertias(self), GRAVITY)

    @cached_property
    def reach(self) -> dict[str, float]:
        """For each joint, a bound on how far any point of the collision geometry moves per radian or metre of it."""
        radii = {name: max(map(solid_radius, link.solids), default=-math.inf) for name, link in self.links.items()}
        reach = dict.fromkeys(self.joint_names, 0.0)
        for joint in reversed(self.joints.values()):
            radius, motions = radii[joint.child], joint_motions(joint.type)
            if radius < 0:
                continue
            if rule := self.flat.mimics.get(joint.name):
                reach[rule.leader] += abs(rule.multiplier) * max(1.0 if m == SLIDE else radius for m in motions)
            ranges = zip(motions, joint.axis_limits or [joint.limits] * len(motions), strict=False)
            stroke = sum(max(-limits.lower, limits.upper) for motion, limits in ranges if motion == SLIDE)
            radii[joint.parent] = max(radii[joint.parent], radius + stroke + math.hypot(*joint.origin.position))
        return reach

    def _known(self, joint: str) -> str:
        if joint not in self._q_slices:
            raise InputError(f"{joint!r} is not one of the moving joints of {self.name!r}: {list(self.joint_names)}")
        return joint

    def _position(self, joint: str, value: object) -> Floats:
        numbers = joint_numbers(f"the position of {joint!r}", value, self._q_slices[joint])
        if joint_motions(self.joints[joint].type)[-1] >= BALL:
            length = np.linalg.norm(numbers[-4:])
            if abs(length - 1) > QUATERNION_TOLERANCE:
                raise InputError(f"the quaternion of {joint!r} has length {length:.3g}: give a unit one, as x, y, z, w")
            numbers[-4:] /= length
        return numbers


def required_inertias(robot: Robot) -> Floats:
    """The frames' inertias, or a refusal if the robot's files leave it without dynamics."""
    for link in robot.links.values():
        if link.inertial_flaw and robot.flat.mounts[link.name].frame:
            raise InputError(f"{robot.name!r} has no dynamics: link {link.name!r}: {link.inertial_flaw}")
    if not robot.flat.inertias[1:].any():
        raise InputError(f"{robot.name!r} has no dynamics: give its moving links an <inertial> each")
    return robot.flat.inertias


def joint_numbers(what: str, value: object, where: slice) -> Floats:
    """A user's value for one joint, as the finite numbers that fill `where`."""
    if isinstance(value, float) and where.stop - where.start == 1 and abs(value) <= MAX_LENGTH:
        return np.array([value])
    try:
        numbers = np.array(value, float).reshape(where.stop - where.start)
    except (TypeError, ValueError):
        raise InputError(f"{what} is {value!r}: it needs {where.stop - where.start} number(s)") from None
    if not (np.abs(numbers) <= MAX_LENGTH).all():
        raise InputError(f"{what} is {value!r}: it must be finite and within ±{MAX_LENGTH:g}")
    return numbers


def solid_radius(solid: Solid) -> float:
    """How far a solid extends from its link's origin, at most."""
    if isinstance(solid.shape, Mesh):
        pose = solid.pose.matrix
        return float(np.linalg.norm(solid.shape.vertices @ pose[:3, :3].T + pose[:3, 3], axis=1).max())
    x, y, z, disc, rounding = primitive_size(solid.shape)
    return math.hypot(*solid.pose.position) + math.hypot(x + disc, y, z) + rounding
