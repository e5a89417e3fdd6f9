"""How close each pair may come."""

import math

LEVEL_SHARE = 0.8  # of the least distance seen, that is worth proving
PRECISION = 0.05  # of a distance measured on the way
WAIVED = math.inf  # as a pair's requirement: it is not checked
