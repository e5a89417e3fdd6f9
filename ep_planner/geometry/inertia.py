"""The inertia of a rigid body, as a user gives it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.geometry.checks import finite

MOST_MASS = 1e6  # kg
FARTHEST_CENTRE = 1e4  # m
_ROUNDING = 0.01  # of the largest moment: a data sheet's three digits pass


@dataclass(frozen=True, init=False)
class Inertia:
    """A rigid body's mass and how it is spread, in the frame that carries it: a payload, for instance.

    Attributes:
        mass: in kg.
        centre: of mass, in m.
        rotational: the 3×3 tensor about that centre, in kg m². It may be given as its diagonal, or as one number
            for a sphere; zero is a point mass.
    """

    mass: float
    centre: tuple[float, ...]
    rotational: tuple[tuple[float, ...], ...]

    def __init__(self, mass: float, centre: ArrayLike = (0.0, 0.0, 0.0), rotational: ArrayLike = 0.0) -> None:
        amount, point = finite(mass, "the mass"), finite(centre, "the centre of mass")
        if amount.shape or not 0.0 <= amount <= MOST_MASS:
            raise InputError(f"the mass is {mass!r}: give one number from 0 to {MOST_MASS:g} kg")
        if point.shape != (3,) or np.abs(point).max() > FARTHEST_CENTRE:
            raise InputError(f"the centre of mass is {centre!r}: give 3 numbers within ±{FARTHEST_CENTRE:g} m")
        tensor = _tensor(rotational)
        if np.abs(tensor).max() > amount * FARTHEST_CENTRE**2:
            raise InputError(f"a mass of {mass:g} kg cannot have a rotational inertia of {tensor.max():g} kg m²")
        object.__setattr__(self, "mass", float(amount))
        object.__setattr__(self, "centre", tuple(point.tolist()))
        object.__setattr__(self, "rotational", tuple(map(tuple, tensor.tolist())))


def _tensor(rotational: ArrayLike) -> Floats:
    tensor = finite(rotational, "the rotational inertia")
    if tensor.shape in ((), (3,)):
        tensor = tensor * np.eye(3)
    if tensor.shape != (3, 3):
        raise InputError(f"the rotational inertia must be a number, 3 numbers or a 3×3 matrix, not {tensor.shape}")
    if np.abs(tensor - tensor.T).max() > 1e-6 * np.abs(tensor).max():
        raise InputError("the rotational inertia is not symmetric")
    least, middle, most = np.linalg.eigvalsh(tensor)
    if least + middle < (1.0 - _ROUNDING) * most or most < 0.0:
        raise InputError(
            f"no body has the principal moments {least:.3g}, {middle:.3g} and {most:.3g} kg m²:"
            " none is negative, and none exceeds the sum of the others"
        )
    return 0.5 * (tensor + tensor.T)
