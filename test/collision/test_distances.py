"""Distances between solids, against coal and closed forms."""

import coal
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import ep_planner as ep
from ep_planner.collision.shapes import Mesh
from ep_planner.robot.description import Joint, JointType, Link, Semantics


def mesh_of(surface):
    model = coal.BVHModelOBBRSS()
    model.beginModel(len(surface.faces), len(surface.vertices))
    model.addVertices(np.array(surface.vertices))
    model.addTriangles(np.array(surface.faces, np.int64))
    model.endModel()
    return Mesh(surface.vertices, surface.faces), model


SHAPES = {
    "box": (ep.Box(0.3, 0.1, 0.02), coal.Box(0.3, 0.1, 0.02)),
    "sphere": (ep.Sphere(0.07), coal.Sphere(0.07)),
    "cylinder": (ep.Cylinder(0.1, 0.05), coal.Cylinder(0.1, 0.05)),
    "capsule": (ep.Capsule(0.03, 0.3), coal.Capsule(0.03, 0.3)),
    "ring": mesh_of(trimesh.creation.torus(0.2, 0.01, 24, 8)),
}


def two_bodies(fixed, floating):
    links = [Link("fixed", (ep.Solid(fixed),)), Link("floating", (ep.Solid(floating),))]
    return ep.Planner(ep.Robot("two", links, [Joint("free", JointType.FLOATING, "fixed", "floating")], Semantics({})))


@pytest.mark.filterwarnings("ignore:planning on assumed limits")
@pytest.mark.parametrize("second", SHAPES)
@pytest.mark.parametrize("first", SHAPES)
def test_the_distance_is_coals_or_a_thousandth_less(first, second):
    planner, random = two_bodies(SHAPES[first][0], SHAPES[second][0]), np.random.default_rng(0)
    request = coal.DistanceRequest()
    request.gjk_tolerance = 1e-10
    for _ in range(30):
        position, turn = random.uniform(-0.2, 0.2, 3), Rotation.from_quat(random.normal(size=4))
        poses = coal.Transform3s(), coal.Transform3s(turn.as_matrix(), position)
        true = coal.distance(SHAPES[first][1], poses[0], SHAPES[second][1], poses[1], request, coal.DistanceResult())
        ours = planner.clearance({"free": [*position, *turn.as_quat()]})
        assert 0.998 * true - 1e-6 <= ours <= max(true, 0) + 1e-7


@pytest.mark.filterwarnings("ignore:planning on assumed limits")
@pytest.mark.parametrize("inner", [ep.Sphere(0.01), mesh_of(trimesh.creation.box((0.02, 0.02, 0.02)))[0]])
@pytest.mark.parametrize("outer", [ep.Box(0.3, 0.3, 0.3), mesh_of(trimesh.creation.box((0.3, 0.3, 0.3)))[0]])
def test_one_solid_inside_another_is_a_collision(outer, inner):
    for planner in (two_bodies(outer, inner), two_bodies(inner, outer)):
        assert planner.clearance({"free": [0.05, 0, 0, 0, 0, 0, 1]}) == 0
        assert planner.clearance({"free": [0.26, 0, 0, 0, 0, 0, 1]}) == pytest.approx(0.1, rel=2e-3)
