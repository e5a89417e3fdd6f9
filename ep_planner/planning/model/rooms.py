"""Rooms: closed meshes of MoveIt's scene that enclose the whole robot. To MoveIt every mesh is only a surface."""

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.margins import CONTACT, PRECISION
from ep_planner.robot.bodies import World, measure


def find_rooms(model: CollisionModel, world: World, q: Floats) -> list[int]:
    """The solids that hold every moving link at q. Some may cross the surface, which is then a collision."""
    links = np.flatnonzero(model.geometry.bodies.frames[: model.link_bodies])
    meshes = np.flatnonzero(model.obstacles.meshes).tolist()
    return [
        solid
        for solid in meshes
        if model.names[model.bodies + solid] in model.scene.possible_rooms
        and _touches_all(world, links[-1:], model.bodies + solid, q)  # which rules out most meshes at once
        and _touches_all(world, links, model.bodies + solid, q)
        and not _touches_all(hollowed(world, [solid]), links, model.bodies + solid, q)
    ]


def hollowed(world: World, solids: list[int]) -> World:
    """The world in which these meshes enclose nothing."""
    meshes = world.obstacles.meshes.copy()
    meshes[solids] = False
    return world._replace(obstacles=world.obstacles._replace(meshes=meshes))


def _touches_all(world: World, bodies: Ints, member: int, q: Floats) -> bool:
    pairs = np.column_stack([bodies, np.full(len(bodies), member)])
    return bool((measure(world._replace(pairs=pairs), q, 2 * CONTACT, PRECISION) < CONTACT).all())
