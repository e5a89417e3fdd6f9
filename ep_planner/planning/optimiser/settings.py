"""How hard the minimiser works on each kind of seed."""

from typing import NamedTuple


class OptimiserSettings(NamedTuple):
    segments: int
    samples: int  # one more than a multiple of LANES - 1, which fills the batches of chords
    barrier: float  # μ at first
    stiffness: float  # of the potential at the end: action per m² over the whole phase
    longest_step: float  # rad
    iterations: int
    hopeful: bool  # whether to leave neighbouring links out of the potential until the certificate objects
    stuck: float  # the potential's share of the action above which a refused curve is past repair
    repairs: int  # further descents after the certificate refuses


# fmt: off
#               segments samples barrier stiffness longest_step iterations hopeful stuck repairs
DIRECT = OptimiserSettings(14,      31,     6e-3,   6e3,      0.5,         32,        True,   0.1,  2)
WARM =   OptimiserSettings(14,      31,     3e-3,   6e3,      0.3,         32,        False,  0.3,  2)
THRIFTY = OptimiserSettings(20,     61,     1e-3,   2e4,      0.3,         48,        False,  1.0,  3)
SAMPLED = (
         OptimiserSettings(20,      61,     2e-3,   1e4,      0.3,         48,        False,  1.0,  3),
         OptimiserSettings(32,      121,    1e-3,   3e4,      0.15,        64,        False,  10.0, 4),
)
# fmt: on
