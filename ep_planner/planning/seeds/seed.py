"""A seed, and how hard the optimiser works on each kind."""

from typing import NamedTuple

from ep_planner._jit import Floats
from ep_planner.planning.problem.section import TimedCurve


class OptimiserSettings(NamedTuple):
    spans: int  # of a plain move's spline
    samples: int  # of its potential. Its chords go in batches of BATCH_SIZE - 1, and in blocks of LANES within those.
    barrier: float  # μ at first
    stiffness: float  # of the potential at the end: action per m² over the whole phase
    longest_step: float  # rad
    iterations: int
    hopeful: bool  # whether to leave neighbouring links out of the potential at first, and to let a free end move
    stuck: float  # the potential's share of the action above which a refused curve is past repair
    repairs: int  # further descents after the certificate refuses


# fmt: off
#                            spans samples barrier stiffness longest_step iterations hopeful stuck repairs
DIRECT =   OptimiserSettings(14,   24,     2e-2,   6e3,      0.5,         28,        True,   0.1,  2)
WARM =     OptimiserSettings(14,   31,     3e-3,   6e3,      0.3,         32,        False,  0.3,  2)
ROUTE =    OptimiserSettings(14,   31,     1e-2,   6e3,      0.4,         60,        False,  1.0,  3)
ENERGY =   OptimiserSettings(20,   61,     1e-3,   2e4,      0.3,         48,        False,  1.0,  3)
SAMPLED =  OptimiserSettings(20,   61,     2e-3,   1e4,      0.3,         48,        False,  1.0,  3)
ROAMING =  OptimiserSettings(20,   61,     2e-3,   1e4,      0.3,         48,        True,   1.0,  2)
THOROUGH = OptimiserSettings(32,   121,    1e-3,   3e4,      0.15,        64,        False,  10.0, 4)
ALONG_PATH = OptimiserSettings(0, 0,      0.0,    0.0,      0.0,         20,        False,  1.0,  4)  # of a given path
# fmt: on


class Seed(NamedTuple):
    """
    Attributes:
        name: for the report.
        shape: a polyline (points, nq) from the section's start to its end, or a curve that lends its timing too.
            For several segments, the polyline has a point for each waypoint.
        end: where the result must end, if that is not where a curve does.
    """

    name: str
    settings: OptimiserSettings
    shape: Floats | TimedCurve
    end: Floats | None = None
