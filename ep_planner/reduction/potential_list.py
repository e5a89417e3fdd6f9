"""A list of potentials on one space, checked and flattened for the kernels."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats, Ints
from ep_planner.errors import ErrorCode, InputError
from ep_planner.geometry import checks
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.flow import BoundPotential
from ep_planner.geometry.groups import SE3, Group, Manifold, as_twist, checked_points
from ep_planner.geometry.metric import Metric, is_right_invariant
from ep_planner.geometry.product import SIZES, Factor
from ep_planner.reduction.advected import LINEAR, PotentialTerms, compile_functions, compiled_potential
from ep_planner.reduction.avoidance import HEIGHT_OVER_SPEED_SQUARED, AvoidancePotential, make_avoidance
from ep_planner.reduction.potentials import GroupPotential, Obstacle, Potential, UniformField, VectorPotential
from ep_planner.reduction.variational import sample_path


class PotentialList:
    """The sum of `potentials` on `manifold`, or on its quotient by the orthonormal rows of `vertical`."""

    def __init__(self, manifold: Manifold, potentials: Sequence[Potential], vertical: Floats) -> None:
        self.manifold, self.potentials, self._vertical = manifold, tuple(potentials), vertical
        self._starts = np.cumsum([(0, 0), *(SIZES[factor] for factor in manifold.factors)], axis=0)
        self._parameters = [self._parameter(potential) for potential in self.potentials]
        self.obstacles = [p for p in self.potentials if isinstance(p, Obstacle)]
        self.clearances, self.reaches = np.reshape([o._radii() for o in self.obstacles], (-1, 2)).T
        self._fibres, self._masks = self._place_obstacles()
        in_group = self._of_kind(GroupPotential)
        self._centres = np.reshape([centre for _, centre in in_group], (-1, manifold.nq))
        functions = [potential.function for potential, _ in in_group + self._of_kind(VectorPotential)]
        self._custom = compile_functions(tuple(functions))
        self._vectors, self._carriers = self._place_vectors(len(in_group))

    def avoidance(self, speed: float) -> AvoidancePotential:
        """The obstacles. `speed`, in the metric, sets the height of those that were given none."""
        height = HEIGHT_OVER_SPEED_SQUARED * speed**2
        shapes = np.array([(o.height or height, o.steepness, o._radii()[1]) for o in self.obstacles])
        return make_avoidance(self.manifold.layout, self._fibres, self._masks, shapes, vertical=self._vertical)

    def field(self, speed: float) -> BoundPotential:
        """The potential and its data, for one thread."""
        space = self.manifold.layout
        scratch = np.zeros(space.nq), np.zeros((5, max(space.nv, 3)))
        terms = PotentialTerms(
            space, self.avoidance(speed), self._vectors, self._carriers, self._centres, self._custom, *scratch
        )
        return BoundPotential(compiled_potential(terms), terms, needs_hessian=False)

    def evaluate(self, q: Floats) -> tuple[Floats, Floats]:
        """V (...) and dV (..., nv) at configurations (..., nq)."""
        value, gradient = sample_path(self.manifold.layout, self.field(1.0), q.reshape(-1, q.shape[-1]))
        if not (np.isfinite(value).all() and np.isfinite(gradient).all()):
            raise InputError("a potential's function fails, or does not return a finite value and its derivatives")
        return value.reshape(q.shape[:-1]), gradient.reshape(*q.shape[:-1], self.manifold.nv)

    def advect(self, q: Floats) -> list[Floats]:
        """α = g⁻¹ α₀ for each potential."""
        alphas = []
        for potential, parameter in zip(self.potentials, self._parameters, strict=True):
            body, in_q, _ = self._body(potential)
            if isinstance(potential, Obstacle | GroupPotential):
                alphas.append(apply(body.layout, Operation.BETWEEN, q[..., in_q], parameter))
            else:
                rotation, position = _in_space(body, q[..., in_q])
                alphas.append(np.einsum("...ji,...j->...i", rotation, parameter - _is_point(potential) * position))
        return alphas

    def advection_rates(self, velocity: Floats) -> list[Floats]:
        """α' at the identity, where α = α₀. For a parameter in the group it is α⁻¹α'."""
        rates = []
        for potential, alpha in zip(self.potentials, self._parameters, strict=True):
            body, _, in_v = self._body(potential)
            xi = np.where(in_v >= 0, velocity[in_v], 0.0)
            if isinstance(potential, Obstacle | GroupPotential):
                rates.append(-body.Ad(body.inverse(alpha)) @ xi)
            else:
                twist = as_twist(body, xi)
                rates.append(np.cross(alpha, twist[3:]) - _is_point(potential) * twist[:3])
        return rates

    def seen_as(self, alphas: Sequence[ArrayLike]) -> "PotentialList":
        """The same potentials, with these advected parameters in place of α₀."""
        if len(alphas) != len(self.potentials):
            raise InputError(f"there are {len(self.potentials)} potentials, but {len(alphas)} advected parameters")
        changes: list[dict[str, Any]] = [{_field(p): alpha} for p, alpha in zip(self.potentials, alphas, strict=True)]
        moved = [dataclasses.replace(p, **change) for p, change in zip(self.potentials, changes, strict=True)]
        return PotentialList(self.manifold, moved, self._vertical)

    def _of_kind(self, kind: Any) -> list[tuple[Any, Floats]]:
        return [(p, value) for p, value in zip(self.potentials, self._parameters, strict=True) if isinstance(p, kind)]

    def _places(self, potential: Potential) -> list[int]:
        """The factors that the potential depends on."""
        everywhere = range(len(self.manifold.factors))
        if isinstance(potential, UniformField | VectorPotential):
            places = [potential.factor]
        else:
            chosen = getattr(potential, "factors", None)
            places = list(everywhere if chosen is None else np.atleast_1d(chosen))
        if not places or len(set(places)) < len(places) or not all(place in everywhere for place in places):
            raise InputError(f"{self.manifold} has factors 0 to {everywhere[-1]}, to name once each; not {places}")
        return [int(place) for place in places]

    def _body(self, potential: Potential) -> tuple[Group, Ints, Ints]:
        """The group that advects the parameter, and where its coordinates are in q and in v; -1 for a sphere's roll."""
        factors, in_q, in_v = [], [], []
        for place in self._places(potential):
            is_sphere = self.manifold.factors[place] == Factor.S2
            factors.append(Factor.SO3 if is_sphere else self.manifold.factors[place])
            in_q += [*range(*self._starts[place : place + 2, 0])]
            in_v += [*range(*self._starts[place : place + 2, 1])] + [-1] * is_sphere
        return Group(factors), np.array(in_q), np.array(in_v)

    def _parameter(self, potential: Potential) -> Floats:
        """α₀, checked."""
        if not isinstance(potential, Potential):
            raise InputError(f"{potential!r} is no Obstacle, UniformField, VectorPotential or GroupPotential")
        body, name = self._body(potential)[0], f"the {_field(potential)} of a {type(potential).__name__}"
        value = getattr(potential, _field(potential))
        if isinstance(potential, Obstacle | GroupPotential):
            return checks.single(checked_points(body, value, name), name)
        if body.factors[0] == Factor.LINE:
            raise InputError(f"{name} needs a factor that rotates; on a line, use a GroupPotential")
        if isinstance(potential, UniformField) and body.factors[0] in (Factor.SE2, Factor.SE3):
            raise InputError("a UniformField turns a body about a pivot: its factor must be SO2, SO3 or S2")
        return checks.single(checks.vectors(value, 3, name), name)

    def _place_obstacles(self) -> tuple[Floats, Floats]:
        manifold, k = self.manifold, len(self._vertical)
        centres = np.tile(manifold.identity, (len(self.obstacles), 1, 1))
        masks = np.zeros((len(self.obstacles), manifold.nv))
        for n, (obstacle, centre) in enumerate(self._of_kind(Obstacle)):
            _, in_q, in_v = self._body(obstacle)
            centres[n, 0, in_q], masks[n, in_v[in_v >= 0]] = centre, 1.0
        if k == 0 or not self.obstacles:
            return centres, masks
        if not (masks.all() and is_right_invariant(Metric(Group(manifold.factors)), self._vertical)):
            reason = "an obstacle on a HomogeneousSpace needs all factors, and fibres that turn about the body's origin"
            raise InputError(reason, ErrorCode.UNSUPPORTED)
        slides = np.random.default_rng(0).uniform(-math.pi, math.pi, (4 ** min(k, 4), k)) @ self._vertical
        return manifold.integrate(centres, slides), masks

    def _place_vectors(self, first_function: int) -> tuple[Floats, Ints]:
        vectors, carriers = [], []
        for n, (potential, vector) in enumerate(self._of_kind(VectorPotential) + self._of_kind(UniformField)):
            (place,) = self._places(potential)
            is_linear = isinstance(potential, UniformField)
            point = checks.vectors(potential.point if is_linear else np.zeros(3), 3, "a UniformField's point")
            vectors.append([*vector, _is_point(potential), *-checks.single(point, "a UniformField's point")])
            function = LINEAR if is_linear else first_function + n
            carriers.append([self.manifold.factors[place], *self._starts[place], function])
        return np.array(vectors, float).reshape(-1, 7), np.array(carriers, np.int64).reshape(-1, 4)


def _field(potential: Potential) -> str:
    """The name of the attribute that holds α₀."""
    return next(name for name in ("centre", "force", "vector") if hasattr(potential, name))


def _is_point(potential: Potential) -> float:
    return float(isinstance(potential, VectorPotential) and potential.is_point)


def _in_space(body: Group, q: Floats) -> tuple[Floats, Floats]:
    """The rotation (..., 3, 3) and position (..., 3) of a body that is SO2, SO3, SE2 or SE3."""
    pose = SE3.exp(as_twist(body, body.log(q)))
    return SE3.to_matrix(pose)[..., :3, :3], pose[..., :3]
