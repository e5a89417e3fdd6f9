"""A body's spheres against a mesh, cloud or voxels, one slot at a time."""

from ep_planner._jit import kernel
from ep_planner.collision.box_search import ANY_PIECE, NOWHERE, narrow, nearest_piece
from ep_planner.collision.convex import Hulls
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import ZERO, row
from ep_planner.planning.costs.sphere_model import MARGIN, SphereBatch, add_chord_contact, chord


@kernel
def find_mesh_contacts(
    spheres: SphereTree,
    root: int,
    trees: Hulls,
    tree_root: int,
    slot: int,
    sweep: int,
    first_only: bool,
    batch: SphereBatch,
) -> int:
    """`find_contacts` for one slot, against a tree of boxes. Each sphere feels only the piece nearest to it."""
    balls, children, stack = spheres.balls, spheres.children, batch.stack
    stack[0, 0], stack[0, 1], size, touched = root, tree_root, 1, 0
    while size > 0 and not (first_only and touched):
        size -= 1
        a, b = stack[size, 0], stack[size, 1]
        begin, end = chord(batch.relative, slot, sweep, row(balls, a), ZERO)
        reach = balls[a, 3] + batch.scalars[MARGIN, slot]
        if children[a, 0] == children[a, 1]:
            distance, normal, u = nearest_piece(trees, b, begin, end, reach, ANY_PIECE * first_only, stack[size:])
            touched |= add_chord_contact(batch, slot, begin, end, reach - distance, normal, u)
            continue
        near = narrow(trees, b, begin, end, reach, stack[size:])
        if near != NOWHERE:
            for child in range(children[a, 0], children[a, 1]):
                stack[size, 0], stack[size, 1] = child, near
                size += 1
    return touched
