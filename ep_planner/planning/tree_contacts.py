"""A body's spheres against a mesh, cloud or voxels, one lane at a time."""

from ep_planner._jit import inner
from ep_planner.collision.box_search import ANY_PIECE, NOWHERE, narrow, nearest_piece
from ep_planner.collision.convex import Hulls
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import ZERO, row
from ep_planner.planning.contacts import MARGIN, Lanes, chord, push_chord


@inner
def press_tree(
    spheres: SphereTree, root: int, trees: Hulls, tree_root: int, lane: int, sweep: int, first_only: bool, lanes: Lanes
) -> int:
    """`pressing.press` for one lane, against a tree of boxes. Each sphere feels only the piece nearest to it."""
    balls, children, stack = spheres.balls, spheres.children, lanes.stack
    stack[0, 0], stack[0, 1], size, touched = root, tree_root, 1, 0
    while size > 0 and not (first_only and touched):
        size -= 1
        a, b = stack[size, 0], stack[size, 1]
        begin, end = chord(lanes.relative, lane, sweep, row(balls, a), ZERO)
        reach = balls[a, 3] + lanes.scalars[MARGIN, lane]
        if children[a, 0] == children[a, 1]:
            distance, normal, u = nearest_piece(trees, b, begin, end, reach, ANY_PIECE * first_only, stack[size:])
            touched |= push_chord(lanes, lane, begin, end, reach - distance, normal, u)
            continue
        near = narrow(trees, b, begin, end, reach, stack[size:])
        if near != NOWHERE:
            for child in range(children[a, 0], children[a, 1]):
                stack[size, 0], stack[size, 1] = child, near
                size += 1
    return touched
