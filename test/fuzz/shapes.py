"""Random shapes, each as the planner takes it and as coal does."""

import math
from dataclasses import dataclass, replace

import coal
import numpy as np
import pinocchio as pin
import trimesh

import ep_planner as ep
from fuzz.draws import placement, spread
from fuzz.mesh_files import save_mesh

LINK_MESHES = 18


@dataclass
class Shape:
    ours: object
    pieces: list  # of (coal's shape, its SE3 in the shape's frame)
    radius: float  # about its frame's origin
    urdf: str = ""
    exact: bool = True  # whether the planner keeps clear of no more than the pieces

    def extent(self, directions):
        """How far it reaches from its origin along each of (n, 3) unit vectors, in closed form."""
        across, along = np.hypot(directions[:, 0], directions[:, 1]), np.abs(directions[:, 2])
        match self.ours:
            case ep.Box(x, y, z):
                return np.abs(directions) @ [x / 2, y / 2, z / 2]
            case ep.Sphere(radius):
                return np.full(len(directions), radius)
            case ep.Cylinder(radius, height):
                return radius * across + height / 2 * along
            case ep.Capsule(radius, height):
                return radius + height / 2 * along
            case ep.Mesh(vertices, triangles):
                return (directions @ vertices[np.unique(triangles)].T).max(axis=1)


def single(ours, theirs, radius, urdf=""):
    return Shape(ours, [(theirs, pin.SE3.Identity())], float(radius), urdf)


def coal_ball(radius):
    return coal.Capsule(radius, 0.0)  # coal's Sphere is found to touch a degenerate triangle however far away


def box(x, y, z):
    return single(ep.Box(x, y, z), coal.Box(x, y, z), math.hypot(x, y, z) / 2, f'<box size="{x} {y} {z}"/>')


def cylinder(radius, height):
    urdf = f'<cylinder radius="{radius}" length="{height}"/>'
    return single(ep.Cylinder(radius, height), coal.Cylinder(radius, height), radius + height / 2, urdf)


def mesh(vertices, faces, urdf=""):
    model = coal.BVHModelOBBRSS()
    model.beginModel(len(faces), len(vertices))
    model.addVertices(np.ascontiguousarray(vertices))
    model.addTriangles(np.ascontiguousarray(faces))
    model.endModel()
    return single(ep.Mesh(vertices, faces), model, np.linalg.norm(vertices, axis=1).max(), urdf)


RODS = cylinder(0.004, 1.0), cylinder(0.004, 3.0)  # loads that sweep far


def random_primitive(rng, low, high):
    kind, (x, y, z) = rng.integers(4), (spread(rng, low, high) for _ in range(3))
    radius = x / 3
    if kind == 0:
        return box(x, y, z)
    if kind == 1:
        return single(ep.Sphere(radius), coal_ball(radius), radius, f'<sphere radius="{radius}"/>')
    if kind == 2:
        return cylinder(radius, z)
    urdf = f'<capsule radius="{radius}" length="{z}"/>'
    return single(ep.Capsule(radius, z), coal.Capsule(radius, z), radius + z / 2, urdf)


def random_surface(rng):
    """Vertices, within about 1 of the origin, and faces."""
    kind, make = int(rng.integers(8)), trimesh.creation
    if kind in (0, 1):  # a blob that is not convex, closed or torn
        blob = make.icosphere(1)
        v, f = blob.vertices * rng.uniform(0.4, 1, (len(blob.vertices), 1)), blob.faces
        f = f[v[f].mean(axis=1)[:, 2] > -0.1] if kind else f
    elif kind == 2:
        ring = make.torus(0.8, 0.15, 10, 5)
        v, f = ring.vertices, ring.faces
    elif kind == 3:  # loose triangles, one of them degenerate
        v = (rng.uniform(-1, 1, (12, 1, 3)) + rng.uniform(-0.2, 0.2, (12, 3, 3))).reshape(-1, 3)
        v[2], f = (v[0] + v[1]) / 2, np.arange(36).reshape(-1, 3)
    elif kind == 4:
        v, f = rng.uniform(-1, 1, (3, 3)), np.array([[0, 1, 2]])
    elif kind == 5:  # a flat, tilted sheet
        rim = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        v = np.vstack([np.c_[np.cos(rim), np.sin(rim), 0 * rim], np.zeros(3)]) @ placement(rng, 0).rotation
        f = np.c_[np.arange(40), np.roll(np.arange(40), 1), np.full(40, 40)]
    elif kind == 6:  # a smooth ball with one thin spike
        ball = make.icosphere(2)
        v, f = ball.vertices * 0.6, ball.faces
        v[rng.integers(len(v))] *= rng.choice([1.01, 1.6])
    else:  # two thin plates
        plate, lift = make.box((2, 2, 0.01)), np.array([0, 0, 0.5])
        v, f = np.vstack([plate.vertices + lift, plate.vertices - lift]), np.vstack([plate.faces, plate.faces + 8])
    return np.array(v, float), np.array(f, np.int64)


def link_shapes(folder, seed):
    """Shapes for links and loads. The seed picks only each mesh's form of file.

    The shapes are always the same, since the planner takes a while to fit spheres to each, and caches them.
    """
    rng, shapes = np.random.default_rng(0), []
    for i in range(LINK_MESHES):
        v, f = random_surface(rng)
        scale = rng.uniform(0.02, 0.12, 3) * rng.choice([1, 1, -1], 3)
        name, factors = save_mesh(folder, i, v[f], seed + i), " ".join(map(repr, scale.tolist()))
        shapes.append(mesh(v * scale, f, f'<mesh filename="{name}" scale="{factors}"/>'))
        shapes.append(random_primitive(rng, 0.01, 0.25))
    return shapes


def random_obstacle(rng):
    kind = rng.integers(12)
    if kind < 4:
        return random_primitive(rng, 1e-3, 1.0)
    if kind == 4:
        return box(*rng.uniform(0.05, 1, 2).tolist(), 1e-5)
    if kind < 8:
        v, f = random_surface(rng)
        return mesh(v * rng.uniform(0.01, 0.5, 3), f)
    if kind == 8:
        radius, height = rng.uniform(0.01, 0.2, 2).tolist()
        return replace(single(ep.Cone(radius, height), coal.Cone(radius, height), radius + height), exact=False)
    if kind == 9:
        return box(40.0, 40.0, 0.1)
    centres = rng.uniform(-0.06, 0.06, (int(rng.integers(1, 5)), 3))
    at, sizes = [pin.SE3(np.eye(3), centre) for centre in centres], rng.uniform(0.002, 0.05, len(centres)).tolist()
    if kind == 10:
        return Shape(ep.PointCloud(centres, 0.0025), [(coal_ball(0.0025), T) for T in at], 0.003, exact=False)
    return Shape(ep.Voxels(centres, sizes), [(coal.Box(s, s, s), T) for s, T in zip(sizes, at, strict=True)], 0.044)


def untidy(rng, surface):
    """The (n, 3, 3) corners of a closed surface, with some of the flaws that leave its material as it is."""
    corners = surface.triangles
    if rng.random() < 0.3:
        corners = np.concatenate([corners, corners[:, ::-1]])
    if rng.random() < 0.3:
        corners = np.concatenate([corners, corners[rng.random(len(corners)) < 0.5]])
    flipped = rng.random(len(corners)) < rng.choice([0, 0, 0.1, 0.5, 1])
    corners = np.where(flipped[:, None, None], corners[:, ::-1], corners)
    return rng.permutation(corners) + rng.uniform(-1, 1, corners.shape) * rng.choice([0, 0, 1e-7, 1e-5])


def unwelded(corners):
    return mesh(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3))
