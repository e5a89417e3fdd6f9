"""The distance from a primitive to points and to chords (line segments), in the primitive's own frame.

Points may be `simd.Lanes`, for as many queries at once.
"""

from ep_planner._jit import inline, simd
from ep_planner._jit.simd import Lanes, Mask, maximum, minimum, where
from ep_planner.geometry.vectors import Vector, add_scaled, choose, dot, norm, scale, sub

Core = tuple[float, float, float, float]
"""A primitive without its rounding: a box's half widths or, where the fourth is positive, a cylinder's radius."""

Approach = tuple[Lanes, Vector, Lanes]
"""The least signed distance along a chord, its gradient, and the share of the chord at which it lies."""

TINY = 1e-30  # keeps a divisor from zero, in single precision too
CHORD_ITERATIONS = 6
CHORD_PRECISION = 5e-5  # m


@inline
def halve(begin: Vector, end: Vector) -> tuple[Vector, Vector]:
    """A chord's middle, and the way from there to its end."""
    half = scale(0.5, sub(end, begin))
    return add_scaled(begin, 1.0, half), half


@inline
def clamp(value: Lanes, least: Lanes, most: Lanes) -> Lanes:
    return minimum(maximum(value, least), most)


@inline
def _beyond(coordinate: Lanes, half_width: Lanes) -> Lanes:
    return maximum(abs(coordinate) - half_width, 0.0)


@inline
def box_gap_squared(half_widths: Vector, middle: Vector, half: Vector) -> Lanes:
    """A lower bound on the squared distance from a box to the chord middle ± half."""
    x, y = _beyond(middle[0], half_widths[0] + abs(half[0])), _beyond(middle[1], half_widths[1] + abs(half[1]))
    z = _beyond(middle[2], half_widths[2] + abs(half[2]))
    return x * x + y * y + z * z


@inline
def gap_squared(core: Core, middle: Vector, half: Vector) -> Lanes:
    """The same for any core."""
    if not core[3] > 0.0:
        return box_gap_squared((core[0], core[1], core[2]), middle, half)
    along = -(middle[0] * half[0] + middle[1] * half[1]) / (half[0] * half[0] + half[1] * half[1] + TINY)
    along = clamp(along, -1.0, 1.0)
    x, y = middle[0] + along * half[0], middle[1] + along * half[1]
    radial, axial = _beyond(simd.sqrt(x * x + y * y), core[3]), _beyond(middle[2], core[2] + abs(half[2]))
    return radial * radial + axial * axial


@inline
def from_origin(begin: Vector, chord: Vector) -> tuple[Vector, Lanes]:
    """The point of a chord that is nearest the origin, and the share of the chord at which it lies."""
    share = clamp(-dot(begin, chord) / (dot(chord, chord) + TINY), 0.0, 1.0)
    return add_scaled(begin, share, chord), share


@inline
def as_approach(offset: Vector, share: Lanes) -> Approach:
    """From the way that leads from a solid to a chord."""
    distance = norm(offset)
    return distance, scale(1.0 / (distance + TINY), offset), share


@inline
def choose_approach(mask: Mask, yes: Approach, no: Approach) -> Approach:
    return where(mask, yes[0], no[0]), choose(mask, yes[1], no[1]), where(mask, yes[2], no[2])


@inline
def _signed_box_distance(x: Lanes, y: Lanes, z: Lanes) -> tuple[Lanes, Vector]:
    """For a point in the positive octant that passes the three faces by these lengths."""
    nearest_face, zero = maximum(maximum(x, y), z), x - x
    is_x, is_y, is_outside = x == nearest_face, y == nearest_face, nearest_face > 0.0
    across_face = where(is_x, 1.0, zero), where(is_y & ~is_x, 1.0, zero), where(is_x | is_y, zero, 1.0)
    distance, normal, _ = as_approach((maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)), zero)
    return where(is_outside, distance, nearest_face), choose(is_outside, normal, across_face)


@inline
def signed_distance(core: Core, p: Vector) -> tuple[Lanes, Vector]:
    """The distance from lanes of points, negative inside, and its gradient."""
    height = abs(p[2]) - core[2]
    if core[3] > 0.0:
        radius, outward, _ = as_approach((p[0] + 1e-12, p[1], p[2] - p[2]), 0.0)
        distance, way = _signed_box_distance(radius - core[3], minimum(height, -1e6), height)
        return distance, (way[0] * outward[0], way[0] * outward[1], simd.copysign(way[2], p[2]))
    distance, way = _signed_box_distance(abs(p[0]) - core[0], abs(p[1]) - core[1], height)
    return distance, (simd.copysign(way[0], p[0]), simd.copysign(way[1], p[1]), simd.copysign(way[2], p[2]))


@inline
def _approach_at(core: Core, begin: Vector, chord: Vector, share: Lanes) -> Approach:
    distance, normal = signed_distance(core, add_scaled(begin, share, chord))
    return distance, normal, share


@inline
def _tangents_cross(low: Approach, high: Approach, chord: Vector) -> Approach:
    """Where the tangents of the distance at two places on a chord cross, with the gradient across the chord."""
    falling, rising = dot(low[1], chord), dot(high[1], chord)
    per_slope = 1.0 / (rising - falling)
    share = clamp((low[0] - high[0] + rising * high[2] - falling * low[2]) * per_slope, low[2], high[2])
    normal = add_scaled(scale(rising * per_slope, low[1]), -falling * per_slope, high[1])
    return low[0] + falling * (share - low[2]), normal, share


@inline
def closest_approach(core: Core, begin: Vector, end: Vector, enough: Lanes, wanted: Mask) -> Approach:
    """For the `wanted` lanes of chords. The search in a lane ends early once its distance is at least `enough`.

    Distance to a convex solid is convex along a line, so the tangents at the ends of a bracket cross below its
    least value.
    """
    chord, zero = sub(end, begin), enough - enough
    low, high = _approach_at(core, begin, chord, zero), _approach_at(core, begin, chord, zero + 1.0)
    leaves, arrives = dot(low[1], chord) >= 0.0, dot(high[1], chord) <= 0.0
    nearest, is_open = choose_approach(leaves, low, high), wanted & ~(leaves | arrives)
    for _ in range(CHORD_ITERATIONS):
        if not simd.bits(is_open):
            break
        nearest = choose_approach(is_open, _tangents_cross(low, high, chord), nearest)
        there = _approach_at(core, begin, chord, nearest[2])
        is_open &= (nearest[0] < enough) & (there[0] - nearest[0] >= CHORD_PRECISION)
        falls = dot(there[1], chord) < 0.0
        low, high = choose_approach(falls, there, low), choose_approach(falls, high, there)
    return nearest
