"""The potentials that a `System` takes. Each is a function of one parameter, as the moving body sees it."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.geometry import checks
from ep_planner.reduction.avoidance import REACH_OVER_CLEARANCE, STEEPNESS

Function = Callable[[Floats], tuple[float, Any]]


@dataclass(frozen=True, eq=False)
class Obstacle:
    """An avoidance potential around the configuration `centre`. Give a `clearance`, a `reach`, or both.

    Attributes:
        clearance: the distance that a two-point problem must keep. Half the reach by default; 0 allows crossing.
        height: τ. By default each two-point problem chooses it from its own speed; elsewhere it is 10.
        steepness: k, at least 1.
        reach: D, beyond which the potential is zero. A tenth more than the clearance by default.
        factors: on a product, the places of the factors that `centre` gives, in order; the rest do not count.
    """

    centre: ArrayLike
    clearance: float | None = None
    _: KW_ONLY
    height: float | None = None
    steepness: float = STEEPNESS
    reach: float | None = None
    factors: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if self.height is not None:
            checks.positive(self.height, "an obstacle's height")
        if checks.positive(self.steepness, "an obstacle's steepness") < 1.0:
            raise InputError(f"an obstacle's steepness must be at least 1, not {self.steepness}")
        clearance, reach = self._radii()
        if not 0.0 <= clearance < reach:
            raise InputError(f"an obstacle's clearance must be from 0 to below its reach {reach}, not {clearance}")

    def _radii(self) -> tuple[float, float]:
        """The clearance and the reach, with their defaults."""
        if not isinstance(self.clearance, numbers.Real | None):
            raise InputError(f"an obstacle's clearance must be a number, not {self.clearance!r}")
        if self.reach is not None:
            reach = checks.positive(self.reach, "an obstacle's reach")
            return 0.5 * reach if self.clearance is None else float(self.clearance), reach
        if self.clearance is None:
            raise InputError("an obstacle needs a clearance or a reach")
        clearance = checks.positive(self.clearance, "an obstacle's clearance")
        return clearance, REACH_OVER_CLEARANCE * clearance


@dataclass(frozen=True, eq=False)
class UniformField:
    """A constant `force` (3,) in the world, on the body's `point` (3,): gravity on a top is (0, 0, -m g).

    α = Rᵀ force, and V = -α · point: the body turns about a pivot, so its `factor` is SO2, SO3 or S2.
    """

    force: ArrayLike
    point: ArrayLike
    _: KW_ONLY
    factor: int = 0


@dataclass(frozen=True, eq=False)
class VectorPotential:
    """V of a direction or a point of the world, `vector` (3,), as the body that is one `factor` sees it.

    `function(alpha)` returns V and its three derivatives by α = g⁻¹ vector. numba must be able to compile it.
    """

    function: Function
    vector: ArrayLike
    _: KW_ONLY
    is_point: bool = False
    factor: int = 0


@dataclass(frozen=True, eq=False)
class GroupPotential:
    """V of the configuration `centre`, as the body sees it: α = g⁻¹ centre.

    `function(w)` returns V and its nv derivatives by w = Log α. numba must be able to compile it.
    """

    function: Function
    centre: ArrayLike


Potential = Obstacle | UniformField | VectorPotential | GroupPotential
