"""A solution of the reduced equations."""

from dataclasses import dataclass

from ep_planner._jit import Floats


@dataclass(frozen=True, eq=False)
class Motion:
    """A curve at n increasing times.

    Attributes:
        times: (n,) in seconds.
        q: (n, nq) configurations; on a sphere or another quotient, a horizontal lift.
        velocity: (n, nv) body velocities ξ = g⁻¹ġ. At a knot, the one that leaves it.
        action: ∫ (K + V) dt, or ∫ (K - V) dt in mechanics, for the solution of a two-point problem; else None.
    """

    times: Floats
    q: Floats
    velocity: Floats
    action: float | None = None
