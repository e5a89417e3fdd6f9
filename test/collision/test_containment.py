"""What a mesh encloses, however untidy it is, and whether it is a link, a load or an obstacle."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import ep_planner as ep
from ep_planner.robot.description import Joint, JointType, Link, Semantics

pytestmark = pytest.mark.filterwarnings("ignore:planning on assumed limits")

BALL = ep.Sphere(0.002)
AT_REST = {"free": [0, 0, 0, 0, 0, 0, 1]}


def cube(width=0.4, centre=(0, 0, 0), splits=0):
    """This and the other surfaces are (n, 3, 3) corners."""
    surface = trimesh.creation.box(np.broadcast_to(width, 3))
    for _ in range(splits):
        surface = surface.subdivide()
    return surface.triangles + centre


def cup(depth, wall=0.01, neck=0.1):
    """With a bore of 0.1 m about the z axis, and its floor at z = -0.1. With no wall it is a single skin."""
    bore = [(neck, depth), (0.1, depth - 0.02), (0.1, -0.1), (0, -0.1)]
    outside = [(0, -0.1 - wall), (0.1 + wall, -0.1 - wall), (0.1 + wall, depth)] if wall else []
    return trimesh.creation.revolve(outside + bore, sections=16).triangles


def flipped(corners):
    return corners[:, ::-1]


def joined(*surfaces):
    return np.concatenate(surfaces)


def mixed(corners):
    return np.where(np.random.default_rng(0).random(len(corners))[:, None, None] < 0.5, corners, flipped(corners))


def double_sided(corners):
    return joined(corners, flipped(corners))


def cracked(corners, seed=0, width=2e-5):
    """No two triangles share a vertex."""
    return corners + np.random.default_rng(seed).uniform(-width, width, corners.shape)


def walls(count):
    """Boxes that share edges, round the origin. Five make a bin, and six a room."""
    sides = [(axis, side) for axis in np.eye(3) for side in (-0.21, 0.21)]
    return joined(*(cube(0.4 - 0.38 * axis, side * axis) for axis, side in sides[:count]))


def without_top(corners):
    return corners[corners[:, :, 2].min(axis=1) < corners[:, :, 2].max()]


UNTIDY = {
    "plain": lambda corners: corners,
    "flipped": flipped,
    "mixed": mixed,
    "double-sided": double_sided,
    "repeated": lambda corners: joined(corners, corners, corners[::3]),
    "cracked": cracked,
}

# Each holds, or leaves free, the cube of ±5 cm about the origin.
SOLID = {
    "cube": cube(),
    "overlapping": joined(cube(), cube(0.3, (0.07, 0.02, 0.08))),
    "overlapping, one flipped": joined(cube(), flipped(cube(0.3, (0.07, 0.02, 0.08)))),
    "overlapping, one flipped, and the face between them repeated": joined(
        cube(), flipped(cube(0.3, (0, 0, 0.08))), cube()[cube()[:, :, 2].min(axis=1) > 0]
    ),
    "nested": joined(cube(), cube(0.3)),
    "an island in a cavity": joined(cube(0.6), flipped(cube(0.5)), cube(0.2)),
    "beside a cavity": joined(cube(0.6), flipped(cube(0.1, (0.2, 0, 0)))),
    "a back that is split otherwise": joined(cube(), flipped(cube(splits=1))),
    "a fin": joined(cube(), [[(0.2, 0.2, 0.2), (0.2, 0.2, -0.2), (0.4, 0.4, 0)]]),
    "small holes": np.delete(cube(splits=3), [5, 6, 7, 300, 500], axis=0),
    "a ring": trimesh.creation.torus(0.3, 0.15, 12, 8).triangles + np.array([0.3, 0, 0]),
}
FREE = {
    "cup": cup(0.3),
    "deep cup": cup(0.5),
    "cup of one skin": cup(0.3, wall=0),
    "bin of boxes": walls(5),
    "room with no ceiling": without_top(cube()),
}
FREE_WHEN_TIDY = {
    "cavity": joined(cube(), flipped(cube(0.38))),
    "cavity, all flipped": joined(flipped(cube()), cube(0.38)),
    "room of boxes": walls(6),
    "furnished room": joined(walls(6), flipped(cube(0.06, (0.14, 0, 0))), without_top(cube(0.06, (-0.14, 0, 0)))),
    "room with a table of mixed faces": joined(walls(6), mixed(cube((0.3, 0.3, 0.05), (0, 0, -0.11), splits=2))),
    "bottle": cup(0.5, neck=0.005),
    "shaft of one skin": cup(2.0, wall=0),
}


def mesh_of(corners):
    return ep.Mesh(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3))


def planner(fixed=None, floating=None):
    links = [Link(name, (ep.Solid(shape),) if shape else ()) for name, shape in (("a", fixed), ("b", floating))]
    return ep.Planner(ep.Robot("two", links, [Joint("free", JointType.FLOATING, "a", "b")], Semantics({})))


def with_obstacle(shape, at=(0, 0, 0)):
    scene = ep.Scene()
    scene.add("thing", shape, ep.Pose(tuple(at)))
    return scene


@pytest.fixture(scope="module")
def probe():
    return planner(floating=BALL)


def clearances(probe, corners, tilts=6):
    """Of a small ball at points near the origin, as an obstacle is drawn at several tilts."""
    random = np.random.default_rng(1)
    for turn in [np.eye(3), *Rotation.from_quat(random.normal(size=(tilts, 4))).as_matrix()]:
        scene = with_obstacle(mesh_of(corners @ turn.T))
        for point in [np.zeros(3), *random.uniform(-0.05, 0.05, (8, 3))]:
            yield probe.clearance({"free": [*turn @ point, 0, 0, 0, 1]}, scene)


@pytest.mark.parametrize("untidy", UNTIDY)
@pytest.mark.parametrize("name", SOLID)
def test_the_material_of_an_obstacle_is_solid(name, untidy, probe):
    assert max(clearances(probe, UNTIDY[untidy](SOLID[name]))) == 0


@pytest.mark.parametrize("untidy", ["plain", "flipped", "mixed", "double-sided"])
def test_a_box_that_lacks_a_triangle_is_solid(untidy, probe):
    assert max(clearances(probe, UNTIDY[untidy](cube()[1:]))) == 0


@pytest.mark.parametrize("outside", ["plain", "flipped"])
@pytest.mark.parametrize("centre", [(0, 0, 0), (0.07, 0.02, 0.08)], ids=["nested", "overlapping"])
def test_an_inner_shell_of_mixed_faces_is_no_cavity(centre, outside, probe):
    inner, random = cube(0.3, centre, splits=1), np.random.default_rng(0)
    hidden = np.flatnonzero(inner.max(axis=(1, 2)) < 0.2)
    for count in range(16, min(len(hidden), 40) + 1):
        shell, chosen = inner.copy(), random.choice(hidden, count, replace=False)
        shell[chosen] = flipped(inner[chosen])
        assert max(clearances(probe, UNTIDY[outside](joined(cube(), shell)), tilts=1)) == 0


def test_a_double_sided_and_cracked_ball_that_lacks_a_triangle_is_solid(probe):
    ball = double_sided(trimesh.creation.icosphere(1, 0.2).triangles[1:])
    for seed, width in enumerate(np.geomspace(1e-8, 2e-5, 40)):
        assert max(clearances(probe, cracked(ball, seed, width), tilts=1)) == 0


def test_a_hole_of_a_hundredth_seldom_frees_the_inside(probe):
    corners = cube(splits=2)
    leaky = corners[np.abs(corners - (0.05, 0.05, 0.2)).max(axis=(1, 2)) > 0.051]
    assert len(leaky) == len(corners) - 2
    assert np.mean([clearance == 0 for clearance in clearances(probe, leaky, tilts=20)]) > 0.9


@pytest.mark.parametrize("untidy", UNTIDY)
@pytest.mark.parametrize("name", FREE)
def test_an_open_obstacle_is_free_inside(name, untidy, probe):
    assert min(clearances(probe, UNTIDY[untidy](FREE[name]))) > 0.02


@pytest.mark.parametrize("name", FREE_WHEN_TIDY)
def test_a_cavity_or_a_narrow_mouth_is_free_if_the_mesh_shows_it(name, probe):
    assert min(clearances(probe, FREE_WHEN_TIDY[name])) > 0.02


def test_a_sheet_keeps_its_small_holes(probe):
    top = cube(splits=4)
    sheet = top[top[:, :, 2].min(axis=1) == 0.2] - (0, 0, 0.2)
    drilled = sheet[np.abs(sheet[:, :, :2] - 0.0125).max(axis=(1, 2)) > 0.0126]
    clearance = probe.clearance({"free": [0.0125, 0.0125, 0, 0, 0, 0, 1]}, with_obstacle(mesh_of(drilled)))
    assert clearance == pytest.approx(0.0125 - BALL.radius, rel=2e-3)


TILT = Rotation.from_euler("y", 22, degrees=True).as_matrix()
CARRIED = {
    "double-sided": (double_sided(cube()), 0.0),
    "a missing triangle": (cube()[1:], 0.0),
    "overlapping, one flipped": (SOLID["overlapping, one flipped"], 0.0),
    "cup": (cup(0.3), 0.1 * np.cos(np.pi / 16) - BALL.radius),
    "shaft of one skin": (cup(1.0, wall=0), 0.1 * np.cos(np.pi / 16) - BALL.radius),
    "cavity": (FREE_WHEN_TIDY["cavity"], 0.19 - BALL.radius),
}


@pytest.mark.parametrize("name", CARRIED)
def test_links_and_loads_enclose_what_obstacles_do(name):
    corners, expected = CARRIED[name]
    mesh, expected = mesh_of(corners @ TILT.T), pytest.approx(expected, rel=2e-3)
    link = planner(floating=mesh)
    assert link.clearance(AT_REST, with_obstacle(BALL)) == expected
    assert link.clearance(AT_REST, with_obstacle(ep.PointCloud([(0, 0, 0), (0, 0, 9)], BALL.radius))) == expected
    assert planner(BALL, mesh).clearance(AT_REST) == planner(mesh, BALL).clearance(AT_REST) == expected
    assert len(link.filter_points(np.zeros((1, 3)), AT_REST, margin=0.01)) == (expected != 0)
    scene = with_obstacle(BALL, (0, 0, 1))
    scene.attach("load", "b", mesh, ep.Pose((0, 0, 1), (0.6, 0, 0, 0.8)))
    assert planner().clearance(AT_REST, scene) == expected


def test_no_plan_starts_inside_a_double_sided_mesh(probe):
    request = ep.Request(AT_REST, ep.JointGoal({"free": [0.1, 0, 0, 0, 0, 0, 1]}))
    with pytest.raises(ep.PlanningError) as caught:
        probe.plan(request, with_obstacle(mesh_of(double_sided(cube()))))
    assert caught.value.code is ep.ErrorCode.START_IN_COLLISION
