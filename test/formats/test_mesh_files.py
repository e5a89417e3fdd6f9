"""Collision meshes: their formats, units and addresses."""

import struct
import subprocess
import uuid

import numpy as np
import pytest

from ep_planner.errors import InputError
from ep_planner.formats.robot import load_robot, parse_robot

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], float)  # of a tetrahedron of volume 1
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])


def words(values):
    return " ".join(map(str, np.ravel(values)))


def facet(face):
    corners = "".join(f"vertex {words(corner)}\n" for corner in CORNERS[face])
    return f"facet normal 0 0 0\nouter loop\n{corners}endloop\nendfacet\n"


ASCII_STL = f"solid part\n{''.join(map(facet, FACES))}endsolid part\n".encode()
BINARY_STL = struct.pack("<80sI", b"solid, as some exporters begin", 4) + b"".join(
    struct.pack("<12fH", 0, 0, 0, *CORNERS[face].ravel(), 0) for face in FACES
)
OBJ = "\n".join(
    ["mtllib absent.mtl", *(f"v {words(corner)}" for corner in CORNERS), "usemtl a", "l 1 2"]
    + [f"f {words(face + 1)}\nusemtl b" for face in FACES]
).encode()
DAE = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="millimeter" meter="0.001"/><up_axis>Y_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
  <source id="p"><float_array id="a" count="12">{words(1000 * CORNERS - (0, 500, 0))}</float_array>
    <technique_common><accessor source="#a" count="4" stride="3">
      <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
    </accessor></technique_common></source>
  <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
  <triangles count="4"><input semantic="VERTEX" source="#v" offset="0"/><p>{words(FACES)}</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s">
  <node id="n"><translate>0 500 0</translate><instance_geometry url="#g"/></node>
</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>""".encode()


def urdf(address, scale="1 1 1"):
    mesh = f'<geometry><mesh filename="{address}" scale="{scale}"/></geometry>'
    absent = '<visual><geometry><mesh filename="package://absent/look.dae"/></geometry></visual>'
    return f'<robot name="r"><link name="part">{absent}<collision>{mesh}</collision></link></robot>'


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def mesh_of(robot):
    return robot.links["part"].solids[0].shape


def volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.triangles]).sum() / 6


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.001, 0.002, 0.003), (1, -1, 1)])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.stl", ASCII_STL), ("b.STL", BINARY_STL), ("c.obj", OBJ), ("d.dae", DAE)],
    ids=["ascii", "binary", "obj", "dae"],
)
def test_every_format_gives_the_same_solid(name, content, scale, tmp_path):
    put(tmp_path / name, content)
    mesh = mesh_of(parse_robot(urdf(name, words(scale)), folder=tmp_path))
    assert np.unique(mesh.vertices, axis=0) == pytest.approx(np.unique(CORNERS * scale, axis=0))
    assert volume(mesh) == pytest.approx(abs(np.prod(scale)))


def test_a_sourced_package_comes_before_a_folder_of_its_name(tmp_path, monkeypatch):
    put(tmp_path / "install/share/arm/m.stl", ASCII_STL)
    put(tmp_path / "src/arm/m.stl", ASCII_STL.replace(b"3.0", b"6.0"))
    robot = put(tmp_path / "src/arm/urdf/arm.urdf", urdf("package://arm/m.stl").encode())
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    assert volume(mesh_of(load_robot(robot))) == pytest.approx(2)
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{tmp_path / 'other'}:{tmp_path / 'install'}")
    assert volume(mesh_of(load_robot(robot))) == pytest.approx(1)


def package(folder, name):
    put(folder / "package.xml", f"<package><name>{name}</name></package>".encode())
    return folder


@pytest.mark.parametrize(
    ("config", "shapes"),
    [("checkout/config", "checkout/shapes"), ("ws/src/cell/config", "ws/src/vendor/arms/shapes")],
    ids=["beside", "in the workspace"],
)
def test_a_package_nearby_is_found_by_its_manifest(config, shapes, tmp_path):
    robot = put(package(tmp_path / config, "acme_config") / "urdf/r.urdf", urdf("package://acme_shapes/m.stl").encode())
    put(package(tmp_path / shapes, "acme_shapes") / "m.stl", ASCII_STL)
    put(package(tmp_path / f"{shapes}_2", "other_shapes") / "m.stl", ASCII_STL.replace(b"3.0", b"6.0"))
    assert volume(mesh_of(load_robot(robot))) == pytest.approx(1)
    package(tmp_path / f"{shapes}_2", "acme_shapes")
    with pytest.raises(InputError, match=r"'acme_shapes' is both .*shapes and .*shapes_2"):
        load_robot(robot)


def test_one_missing_mesh_among_sound_ones_stops_the_load(tmp_path, monkeypatch):
    put(tmp_path / "overlay/share/arm/m.stl", ASCII_STL)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "overlay"))
    sound = ["package://arm/m.stl", "package:///arm//m.stl", put(tmp_path / "m.stl", BINARY_STL).as_uri()]

    def link_of(addresses):
        parts = "".join(f'<collision><geometry><mesh filename="{at}"/></geometry></collision>' for at in addresses)
        return parse_robot(f'<robot name="r"><link name="part">{parts}</link></robot>').links["part"]

    assert [volume(solid.shape) for solid in link_of(sound).solids] == pytest.approx([1, 1, 1])
    with pytest.raises(InputError, match=r"link 'part': collision mesh 'package://arm/gone\.stl'"):
        link_of([*sound, "package://arm/gone.stl"])


def test_absolute_addresses_need_no_folder(tmp_path):
    path = put(tmp_path / "my meshes" / "é.stl", BINARY_STL)
    for address in (path, path.as_uri(), f"file://{path}"):
        assert volume(mesh_of(parse_robot(urdf(address)))) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("package://arm/gone.stl", None, "not found: source the workspace"),
        ("gone.stl", None, "not found: a relative path starts at"),
        ("model://arm/m.stl", None, "model:// is not supported"),
        ("m.step", b"ISO-10303", "convert to STL"),
        ("m.stl", b"", "no triangles"),
        ("m.stl", BINARY_STL[:-20], "no triangles|cannot read"),
        ("m.stl", ASCII_STL[:-60], "no triangles|cannot read"),
        ("m.stl", b"version 1\noid sha256:00\nsize 5\n", "no triangles"),
        ("m.stl", ASCII_STL.replace(b"3.0", b"nan"), "finite"),
        ("m.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("m.obj", OBJ + b"\nf 1 2 9", "cannot read"),
        ("m.dae", DAE.replace(b'url="#g"', b'url="#gone"'), "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mesh_that_cannot_be_had_is_named(name, content, message, tmp_path):
    if content is not None:
        put(tmp_path / name, content)
    with pytest.raises(InputError, match=f"link 'part': collision mesh '{name}': .*({message})"):
        parse_robot(urdf(name), folder=tmp_path)


def test_a_mesh_that_was_read_before_needs_no_process_until_it_changes(tmp_path, monkeypatch):
    def read(content):
        return mesh_of(parse_robot(urdf(put(tmp_path / "a.obj", content).name), folder=tmp_path))

    first, run, runs = read(OBJ), subprocess.run, []
    monkeypatch.setattr(subprocess, "run", lambda *given, **named: runs.append(given) or run(*given, **named))
    assert np.array_equal(read(OBJ).vertices, first.vertices) and not runs
    height = 4 + uuid.uuid4().int % 10**9 / 1e9  # which no earlier run has left in the cache
    assert volume(read(OBJ.replace(b"3.0", b"%.9f" % height))) == pytest.approx(height / 3) and len(runs) == 1
