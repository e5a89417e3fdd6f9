"""The potential of the Euler-Poincaré equations: the arm's, a cost at the joints' limits, and bases on SE(2) and SE(3).

The integrators give it configurations of the Lie group, and take its derivatives along each base's own axes.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.geometry import so3
from ep_planner.geometry.angles import whole_turns
from ep_planner.geometry.product import Factor, Space, make_space
from ep_planner.planning.costs.obstacles import add_obstacle_terms
from ep_planner.planning.costs.potential import ArmPotential, add_constraint_terms
from ep_planner.robot.batched_kinematics import BATCH_SIZE
from ep_planner.robot.flatten import joint_factors
from ep_planner.robot.joint_group import JointGroup


class LieGroup:
    """A joint group's space, with SE(2) for each planar joint and SE(3) for each floating one.

    Tangents keep their places. A heading becomes a cosine and a sine, so configurations grow.
    """

    def __init__(self, group: JointGroup) -> None:
        self._group, joints, bases = group, group.robot.joints, {base.name: base for base in group.bases}
        factors = [
            [Factor.SE2 if bases[name].is_planar else Factor.SE3] if name in bases else joint_factors(joints[name].type)
            for name in group.names
        ]
        self.space = make_space([factor for own in factors for factor in own]) if bases else group.space
        self.headings = np.array([base.q + 2 for base in group.bases if base.is_planar], np.int64)

    def points(self, q: Floats) -> Floats:
        """From rows of the joints' positions."""
        points = np.insert(q, self.headings + 1, np.sin(q[:, self.headings]), axis=1)
        points[:, self.headings + np.arange(len(self.headings))] = np.cos(q[:, self.headings])
        return points

    def positions(self, points: Floats, start: Floats) -> Floats:
        """The inverse along a path, whose headings go on from those of `start`."""
        cosines = self.headings + np.arange(len(self.headings))
        q = np.delete(points, cosines + 1, axis=1)
        if len(cosines):
            angles = np.unwrap(np.arctan2(points[:, cosines + 1], points[:, cosines]), axis=0)
            q[:, self.headings] = angles + whole_turns(start[self.headings] - angles[0])
        return np.ascontiguousarray(q)

    def velocities(self, q: Floats, twists: Floats) -> Floats:
        """The joints' velocities at these positions."""
        velocities = twists.copy()
        for base in self._group.bases:
            velocities[:, base.linear] = np.einsum("nij,nj->ni", base.rotation(q), twists[:, base.linear])
        return velocities


@by_reference
class RefinedPotential(NamedTuple):
    arm: ArmPotential
    ranges: Floats  # (2, nv) outside which a coordinate costs half its squared excess
    headings: Ints  # where those lie among the joints' positions
    bases: Ints  # (B, 3) where each starts in q and in v, and its number of slides
    q: Floats  # (BATCH_SIZE, nq) scratch


def refined_potential(arm: ArmPotential, group: JointGroup, lie_group: LieGroup, ranges: Floats) -> RefinedPotential:
    bases = np.array([(base.q, base.v, base.slides) for base in group.bases], np.int64).reshape(-1, 3)
    return RefinedPotential(arm, ranges, lie_group.headings, bases, np.empty((BATCH_SIZE, group.space.nq)))


@inline
def _take_positions(headings: Ints, point: Floats, q: Floats) -> None:
    passed = 0
    for i in range(len(q)):
        q[i] = point[i + passed]
        if passed < len(headings) and i == headings[passed]:
            q[i], passed = math.atan2(point[i + passed + 1], point[i + passed]), passed + 1


@inline
def _add_range_terms(space: Space, ranges: Floats, q: Floats, gradient: Floats, hessian: Floats) -> float:
    value = 0.0
    for line in range(len(space.line_q)):
        position, v = q[space.line_q[line]], space.line_v[line]
        excess = max(position - ranges[1, v], 0.0) + min(position - ranges[0, v], 0.0)
        if excess != 0.0:
            value += 0.5 * excess * excess
            gradient[v] += excess
            hessian[v, v] += 1.0
    return value


@inline
def _turn(quat: so3.Quaternion, slides: int, numbers: Floats, v: int) -> None:
    turned = so3.turn(quat, (numbers[v], numbers[v + 1], numbers[v + 2] if slides == 3 else 0.0))
    for axis in range(slides):
        numbers[v + axis] = turned[axis]


@kernel
def _to_body_axes(bases: Ints, q: Floats, gradient: Floats, hessian: Floats) -> None:
    for base in range(len(bases)):
        i, v, slides = bases[base, 0], bases[base, 1], bases[base, 2]
        back = so3.conjugate(so3.quaternion_at(q, i + 3) if slides == 3 else so3.exp((0.0, 0.0, q[i + 2])))
        _turn(back, slides, gradient, v)
        for u in range(len(gradient)):
            _turn(back, slides, hessian[u], v)
        for u in range(len(gradient)):
            _turn(back, slides, hessian[:, u], v)


def add_refined_terms(
    data: RefinedPotential, phases: Floats, points: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    obstacles = data.arm.obstacles
    for first in range(0, len(points), BATCH_SIZE):
        q, last = data.q[: len(points) - first], min(first + BATCH_SIZE, len(points))
        for s in range(first, last):
            _take_positions(data.headings, points[s], q[s - first])
        add_obstacle_terms(obstacles, phases[first:], q, value[first:], gradient[first:], hessian[first:])
        add_constraint_terms(obstacles, data.arm.path, 0, q, value[first:], gradient[first:], hessian[first:])
        for s in range(first, last):
            value[s] += _add_range_terms(obstacles.space, data.ranges, q[s - first], gradient[s], hessian[s])
            _to_body_axes(data.bases, q[s - first], gradient[s], hessian[s])
