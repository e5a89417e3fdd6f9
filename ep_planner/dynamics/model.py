"""A robot as a mechanical system: its inertia metric, its energy and its force law."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.dynamics.arguments import by_name, of_type
from ep_planner.dynamics.articulated import batch_solve, make_factors
from ep_planner.dynamics.coordinates import Coordinates, PerJoint
from ep_planner.dynamics.mechanism import Mechanism, batch_terms, make_terms
from ep_planner.errors import InputError
from ep_planner.geometry import checks
from ep_planner.geometry.inertia import Inertia
from ep_planner.geometry.vectors import ZERO
from ep_planner.robot.description import JointType, JointValues
from ep_planner.robot.forces import TreeForces
from ep_planner.robot.inertias import GRAVITY, frame_inertias
from ep_planner.robot.model import Robot, required_inertias
from ep_planner.robot.plausibility import inertia_fault

MOST_SYMBOLS = 20_000_000
_SINGULAR = 1e-13  # the mass matrix's least eigenvalue, over its greatest


@dataclass(frozen=True)
class Springs:
    """V = Σ stiffness x² / 2, where x is each coordinate's way from `rest`: a rotation vector's part, for a ball.

    Attributes:
        stiffness: in N m/rad or N/m.
        rest: joint positions by name. Those left out rest at zero.
    """

    stiffness: PerJoint
    rest: JointValues | None = None


@dataclass(frozen=True)
class Rayleigh:
    """R = Σ (viscous + stretched x²) v² / 2 + cubic v⁴ / 4, whose force is -∂R/∂v. x is that of `Springs`."""

    viscous: PerJoint = 0.0
    _: KW_ONLY
    stretched: PerJoint = 0.0
    cubic: PerJoint = 0.0


class Model:
    """A robot on its fixed root link, with what it carries. Joint limits and contacts play no part.

    Methods take single states or batches, whose leading axes broadcast. A velocity v, a momentum p and a force
    have nv numbers, laid out as the robot's are.

    Args:
        joints: those that move, in the order of q; by default all.
        positions: where the others are locked; by default at zero.
        payloads: by link, each in that link's frame.
        gravity: in m/s², in the root link's frame.

    Attributes:
        space: the manifold of configurations, a product of the joints' own.
    """

    def __init__(
        self,
        robot: Robot,
        joints: Sequence[str] | None = None,
        *,
        positions: JointValues | None = None,
        payloads: Mapping[str, Inertia] | None = None,
        springs: Springs | None = None,
        dissipation: Rayleigh | None = None,
        gravity: ArrayLike = GRAVITY,
    ) -> None:
        self.robot, inertias = of_type(robot, Robot, "the robot"), required_inertias(robot)
        if fault := inertia_fault(robot):
            logging.getLogger(__name__).warning("the inertias of %r look wrong: %s", robot.name, fault)
        self._coordinates = coordinates = Coordinates(robot, joints, positions)
        self.joint_names, self.space = coordinates.names, coordinates.space
        self._payloads = {link: self._carried(link, load) for link, load in by_name(payloads, "payloads").items()}
        inertias = inertias + sum(self._payloads.values())
        x, y, z = checks.single(checks.vectors(gravity, 3, "gravity"), "gravity").tolist()
        springs = of_type(springs or Springs(0.0), Springs, "springs")
        dissipation = of_type(dissipation or Rayleigh(), Rayleigh, "dissipation")
        laws = [self._stiffness(springs), *(coordinates.spread(x, name) for name, x in vars(dissipation).items())]
        rest = coordinates.configuration(by_name(springs.rest, "the springs' rest"))
        self._mechanism = Mechanism(coordinates.tree, inertias, (x, y, z), self.space.layout, rest, np.array(laws))
        self._rigid = TreeForces(coordinates.tree, inertias, (x, y, z))

    def q_slice(self, joint: str) -> slice:
        """Where one of `joint_names` lies in a configuration."""
        return self._coordinates.q_slices[self._coordinates.known(joint)]

    def v_slice(self, joint: str) -> slice:
        """Where one of `joint_names` lies in a velocity, a momentum or a force."""
        return self._coordinates.v_slices[self._coordinates.known(joint)]

    def configuration(self, positions: JointValues) -> Floats:
        """The q with these positions, laid over the model's own."""
        return self._coordinates.configuration({**self._coordinates.positions, **by_name(positions, "positions")})

    def mass_matrix(self, q: ArrayLike) -> Floats:
        """The inertia metric g (..., nv, nv)."""
        return self._rigid.mass_matrix(q)

    def christoffel(self, q: ArrayLike) -> Floats:
        """Γ (..., nv, nv, nv) of that metric, indexed [i, j, k] for Γⁱⱼₖ, in the coordinates x of q Exp(x).

        A geodesic has v'ⁱ + Γⁱⱼₖ vʲ vᵏ = 0.
        """
        nv, (shape, (points,)) = self.space.nv, self._rigid.rows(q)
        if len(points) * nv**3 > MOST_SYMBOLS:
            raise InputError(f"that is {len(points) * nv**3} symbols, and the limit is {MOST_SYMBOLS}")
        self._refuse_singular()
        weightless, unit = TreeForces(self._rigid.tree, self._rigid.inertias, ZERO), np.eye(nv)
        squares = weightless.inverse_dynamics(points[:, None, None], unit[:, None] + unit, np.zeros(nv))
        own = np.einsum("njji->nji", squares) / 4
        lowered = (squares - own[:, None] - own[:, :, None]) / 2  # by polarisation
        raised = self.velocity(points[:, None, None], lowered)
        return np.moveaxis(raised, -1, 1).reshape(*shape, nv, nv, nv)

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Floats:
        """The drive F = g (a + Γ(v, v)) + dV + ∂R/∂v that gives the acceleration `a`."""
        force = self._rigid.inverse_dynamics(q, v, a)
        return force - self._terms(q, v)[1] if self._mechanism.joints.any() else force

    def forward_dynamics(self, q: ArrayLike, v: ArrayLike, force: ArrayLike) -> Floats:
        """The acceleration that a drive gives."""
        nv = self.space.nv
        drive, bias = checks.vectors(force, nv, "the force"), self.inverse_dynamics(q, v, np.zeros(nv))
        checks.batch_shape(drive, bias)
        return self.velocity(q, drive - bias)

    def momentum(self, q: ArrayLike, v: ArrayLike) -> Floats:
        """The Legendre transform, p = g v."""
        return self._terms(q, v)[0]

    def velocity(self, q: ArrayLike, p: ArrayLike) -> Floats:
        """Its inverse, v = g⁻¹ p."""
        self._refuse_singular()
        tree, (shape, (points, rows)) = self._rigid.tree, self._rigid.rows(q, p=p)
        if not batch_solve(tree, self._rigid.inertias, points, make_factors(tree, self.space.nv), rows):
            raise InputError("the mass matrix is singular at this q: some motion of the joints moves no mass")
        return rows.reshape(*shape, self.space.nv)

    def lagrangian(self, q: ArrayLike, v: ArrayLike) -> Floats:
        """L = vᵀ g v / 2 - V, in J. The weights' part of V is zero at the height of the root link's origin."""
        p, _, potential = self._terms(q, v)
        return 0.5 * np.sum(p * np.asarray(v, float), axis=-1) - potential

    def hamiltonian(self, q: ArrayLike, p: ArrayLike) -> Floats:
        """H = pᵀ g⁻¹ p / 2 + V: the energy."""
        v = self.velocity(q, p)
        return np.sum(v * np.asarray(p, float), axis=-1) - self.lagrangian(q, v)

    def _terms(self, q: ArrayLike, v: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """g v, the force of springs and dissipation, and V."""
        shape, (points, rows) = self._rigid.rows(q, v=v)
        momenta, passive, potentials = np.empty_like(rows), np.empty_like(rows), np.empty(len(rows))
        batch_terms(self._mechanism, points, rows, make_terms(self._mechanism), momenta, passive, potentials)
        nv = self.space.nv
        return momenta.reshape(*shape, nv), passive.reshape(*shape, nv), potentials.reshape(shape)

    def _carried(self, link: str, payload: Inertia) -> Floats:
        if link not in self.robot.links:
            raise InputError(f"a payload is on {link!r}, but the robot's links are {list(self.robot.links)}")
        mounted = self.robot.flat.mounts[link], of_type(payload, Inertia, f"the payload on {link!r}")
        return frame_inertias(len(self.robot.flat.inertias), [mounted])

    def _stiffness(self, springs: Springs) -> Floats:
        stiffness = self._coordinates.spread(springs.stiffness, "the stiffness")
        for name, where in self._coordinates.v_slices.items():
            if self.robot.joints[name].type is JointType.POINTING and np.ptp(stiffness[where]):
                raise InputError(f"the pointing joint {name!r} has no axes of its own: give it one stiffness")
        return stiffness

    def _refuse_singular(self) -> None:
        if self._massless:
            raise InputError(
                f"some motion of joint {self._massless!r} moves no mass, so nothing decides its acceleration:"
                " give its link an <inertial>, or leave it out of the model's joints"
            )

    @cached_property
    def _massless(self) -> str | None:
        """A joint that moves no mass even in a generic configuration."""
        eigenvalues, motions = np.linalg.eigh(self.mass_matrix(self.space.random(0)))
        singular = eigenvalues[0] <= _SINGULAR * eigenvalues[-1]
        return self._coordinates.joint_of_v[np.abs(motions[:, 0]).argmax()] if singular else None
