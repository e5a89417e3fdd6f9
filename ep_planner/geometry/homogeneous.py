"""Riemannian homogeneous spaces G/K, worked on through their horizontal lifts to G."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.geometry.groups import checked_points, checked_tangents
from ep_planner.geometry.metric import ROUNDING, Metric, is_right_invariant

LIFT_PASSES = 100


class HomogeneousSpace:
    """G/K, for a metric on G and the rows of `vertical` (k, nv), which span the algebra of K.

    A point is any element of its fibre gK. A tangent is a horizontal body velocity of that element, of nv numbers.
    K must be closed, and must preserve the metric: for SO(3)/SO(2) the inertia is diag(a, a, c).
    """

    def __init__(self, metric: Metric, vertical: ArrayLike) -> None:
        if not isinstance(metric, Metric):
            raise InputError(f"a HomogeneousSpace needs a Metric, not {metric!r}")
        self.metric, self.group = metric, metric.group
        spanning = checked_tangents(self.group, vertical, "vertical").reshape(-1, self.group.nv)
        k = len(spanning)
        if not 0 < k < self.group.nv or np.linalg.matrix_rank(spanning) < k:
            raise InputError(f"vertical must hold from 1 to {self.group.nv - 1} independent rows")
        self.dimension = self.group.nv - k
        self.vertical_basis = basis = np.linalg.svd(spanning)[2][:k]
        self.horizontal_basis = np.linalg.svd(basis @ metric.inertia)[2][k:]
        self._projector = metric.inertia @ basis.T @ np.linalg.solve(basis @ metric.inertia @ basis.T, basis)
        if np.abs(self.horizontal(metric._bracket(basis[:, None], basis))).max() > ROUNDING:
            raise InputError("vertical spans no subalgebra: the bracket of two of its rows leaves their span")
        if not is_right_invariant(metric, basis):
            raise InputError("the inertia changes along the fibres, so it gives the quotient no metric")

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether brackets of horizontal vectors are vertical. `connection` is then zero, and `exp` is Lie's."""
        basis = self.horizontal_basis
        return bool(np.abs(self.horizontal(self.metric._bracket(basis[:, None], basis))).max() <= ROUNDING)

    def vertical(self, xi: ArrayLike) -> Floats:
        """The part of ξ along the fibre."""
        return checked_tangents(self.group, xi, "xi") @ self._projector

    def horizontal(self, xi: ArrayLike) -> Floats:
        """The part of ξ orthogonal to the fibre."""
        return checked_tangents(self.group, xi, "xi") - self.vertical(xi)

    def connection(self, xi: ArrayLike, eta: ArrayLike) -> Floats:
        """H ∇_ξ η, for the horizontal parts of ξ and η."""
        return self.horizontal(self.metric.connection(self.horizontal(xi), self.horizontal(eta)))

    def exp(self, q: ArrayLike, xi: ArrayLike) -> Floats:
        """The end of the horizontal geodesic from q, with the horizontal part of ξ."""
        along = self.group.integrate if self.is_symmetric else self.metric.exp
        return along(q, self.horizontal(xi))

    def log(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        """The horizontal velocity at q0 of the shortest geodesic to the fibre of q1, found as in `Metric.log`."""
        return self.metric._log_to_fibre(q0, q1, self._projector)

    def distance(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        return self.metric.norm(self.log(q0, q1))

    def nearest(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        """The element of q1's fibre that is nearest to q0."""
        return self.exp(q0, self.log(q0, q1))

    def lift(self, path: ArrayLike) -> Floats:
        """The horizontal lift of a path (n, nq) of close points: the same fibres, joined by horizontal steps.

        It starts at the path's first element.
        """
        group, points = self.group, checked_points(self.group, path, "the path")
        if points.ndim != 2 or len(points) == 0:
            raise InputError(f"the path must have shape (n, {group.nq}), not {points.shape}")
        steps = group.multiply(group.inverse(points[:-1]), points[1:])
        twists = np.tile(group.identity, (len(points), 1))  # in K; each makes its own step horizontal
        for _ in range(LIFT_PASSES):
            excess = self.vertical(group.log(group.multiply(steps, twists[1:])))
            if np.abs(excess).max(initial=0.0) < 1e-14 * (1.0 + np.abs(steps).max(initial=0.0)):
                break
            twists[1:] = group.integrate(twists[1:], -excess)
        else:
            raise InputError("the points of the path are too far apart to be lifted")
        stride = 1
        while stride < len(points):  # each twist also carries all those before it
            twists[stride:] = group.multiply(twists[stride:], twists[:-stride])
            stride *= 2
        return group.multiply(points, twists)
