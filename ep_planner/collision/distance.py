"""Lower bounds on the distance between solids, by descending their bounding-volume trees."""

import math

from ep_planner._jit import Ints, inline, kernel
from ep_planner.collision.box_search import nearer_child, node_gap
from ep_planner.collision.convex import LEAF, Hulls, separation
from ep_planner.collision.primitive_distance import halve
from ep_planner.geometry.vectors import ZERO, Transform, Vector, apply, dot, row, sub, unrotate

STACK_SIZE = 256  # pairs of nodes: more than a tree of boxes (84 levels) and two balanced trees (22 each) are deep
WIDE_BOX = 2.0  # times the other node's radius: such a box seldom clears it, and is split without a try


@inline
def _leading_child(hulls: Hulls, node: int, toward: Vector) -> int:
    """Which of a node's two children, 0 or 1, has its centre further along a direction."""
    first = hulls.children[node]
    return int(dot(sub(row(hulls.balls, first + 1), row(hulls.balls, first)), toward) >= 0.0)


@kernel
def solid_distance(
    a: Hulls,
    root_a: int,
    T0_b_a: Transform,
    T1_b_a: Transform,
    b: Hulls,
    root_b: int,
    enough: float,
    hopeless: float,
    precision: float,
    guess: Vector,
    stack: Ints,
) -> tuple[float, Vector]:
    """A lower bound on the distance from b to a, as each point of a runs straight from one pose to the other.

    The bound is at least `enough`, or is 0 where they come within `hopeless`, or else is within the relative
    `precision` of the truth. A mesh counts as its surface here: see `containment`.
    It takes a `guess` as `separation` does, and returns one for the next such query.
    `stack` is (STACK_SIZE, 2) scratch.
    """
    stack[0, 0], stack[0, 1] = root_a, root_b
    size, bound = 1, math.inf
    while size > 0:
        size -= 1
        node_a, node_b = stack[size, 0], stack[size, 1]
        leaf_a, leaf_b = a.children[node_a] == LEAF, b.children[node_b] == LEAF
        exact = leaf_a and leaf_b
        middle, half = halve(apply(T0_b_a, row(a.balls, node_a)), apply(T1_b_a, row(a.balls, node_a)))
        lower = node_gap(b, node_b, middle, half) - a.balls[node_a, 3]
        is_wide_box = b.spans[node_b, 0] == b.spans[node_b, 1] and b.balls[node_b, 3] > WIDE_BOX * a.balls[node_a, 3]
        if not lower >= enough and (exact or not is_wide_box):
            stop = hopeless if exact else enough
            lower, _, guess = separation(a, node_a, T0_b_a, T1_b_a, b, node_b, enough, stop, guess)
        if exact or lower >= enough:
            if not lower >= hopeless or lower <= 0.0:
                return 0.0, guess
            bound = min(bound, lower)
            if lower < enough:  # only then is it the distance itself
                enough = max(min(enough, lower * (1.0 - precision)), hopeless)
        else:
            split_a = leaf_b or (not leaf_a and a.balls[node_a, 3] > b.balls[node_b, 3])
            if split_a:
                nearer = _leading_child(a, node_a, unrotate(T0_b_a, sub(ZERO, guess)))
            else:
                nearer = nearer_child(b, b.children[node_b], middle)
            for child in (1 - nearer, nearer):  # the nearer is searched first, as it may settle the query
                stack[size, 0] = a.children[node_a] + child if split_a else node_a
                stack[size, 1] = node_b if split_a else b.children[node_b] + child
                size += 1
    return bound, guess
