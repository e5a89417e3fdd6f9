"""The forms in which exporters and people write meshes. Each is read whole, or refused with its cause."""

import struct

import coal
import numpy as np
import pytest
import trimesh

import ep_planner as ep
from ep_planner.formats.meshes import load_mesh
from ep_planner.formats.robot import parse_robot

# A prism 0.5 high on an L. A fan from the L's first corner would cover ground outside it.
OUTLINE = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]
VERTICES = np.array([(x, y, z) for z in (0, 0.5) for x, y in OUTLINE], float)
SIDES = [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
POLYGONS = [[0, 5, 4, 3, 2, 1], [6, 7, 8, 9, 10, 11], *SIDES]
FANS = [[5, 4, 3, 2, 1, 0], [11, 6, 7, 8, 9, 10], *SIDES]
TRIANGLES = np.array([[fan[0], *fan[i : i + 2]] for fan in FANS for i in range(1, len(fan) - 1)])
AREA, VOLUME, SIZE = 10.0, 1.5, np.array([2, 2, 0.5])
UP = np.array([0, 0, 1.0])  # every file holds that prism, and another this far from it


def words(values):
    return " ".join(f"{value:g}" for value in np.ravel(values))


def obj(faces=POLYGONS, index="{0}", relative=False, between=""):
    def part(number):
        first = -12 if relative else 12 * number + 1
        lines = [f"v {words(vertex)}" for vertex in VERTICES + number * UP]
        lines += [f"f {' '.join(index.format(i + first) for i in face)}{between}" for face in faces]
        return "\n".join([f"o part{number}", *lines, ""])

    return "mtllib absent.mtl\nvt 0 0\nvn 0 0 1\n" + part(0) + part(1)


def vertices_with(suffix):
    return "".join(line + suffix * line.startswith("v ") + "\n" for line in obj().splitlines())


def ascii_stl(name="part"):
    def facet(corners):
        vertices = "".join(f"  vertex {words(corner)}\n" for corner in corners)
        return f"facet normal 0 0 0\n outer loop\n{vertices} endloop\nendfacet\n"

    solids = ("".join(map(facet, VERTICES[TRIANGLES] + shift)) for shift in (0, UP))
    return "".join(f"solid {name}\n{facets}endsolid {name}\n" for facets in solids)


def binary_stl(header=b"", count=40):
    corners = np.concatenate([VERTICES[TRIANGLES], VERTICES[TRIANGLES] + UP])
    return struct.pack("<80sI", header, count) + b"".join(struct.pack("<12x9f2x", *c.ravel()) for c in corners)


def surface(tag, faces, more=""):
    """Each vertex has a normal's index beside its own."""
    rows = [" ".join(f"{i} 0" for i in face) for face in faces]
    rows = [" ".join(rows)] if tag in ("triangles", "polylist", "lines") else rows
    inputs = '<input semantic="VERTEX" source="#v" offset="0"/><input semantic="NORMAL" source="#p" offset="1"/>'
    return f'<{tag} count="{len(faces)}">{inputs}{more}{"".join(f"<p>{row}</p>" for row in rows)}</{tag}>'


SHOWN = '<instance_geometry url="#g"/>'
RAISED = "<translate>0 0 1</translate>"


def dae(surfaces=None, nodes=f"<node>{SHOWN}</node><node>{RAISED}{SHOWN}</node>", asset="", more="", scale=1):
    params = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1"><asset>{asset}</asset>
<library_geometries><geometry id="g"><mesh>
  <source id="p"><float_array id="a" count="36">{words(scale * VERTICES)}</float_array>
  <technique_common><accessor source="#a" count="12" stride="3">{params}</accessor></technique_common></source>
  <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>{surfaces or surface("triangles", TRIANGLES)}
</mesh></geometry></library_geometries>{more}
<library_visual_scenes><visual_scene id="s">{nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def library(*nodes):
    named = (f'<node id="n{i}">{body}</node>' for i, body in enumerate(nodes))
    return f"<library_nodes>{''.join(named)}</library_nodes>"


def second(transform):
    return f"<node>{SHOWN}</node><node>{transform}{SHOWN}</node>"


INSTANCE = '<instance_node url="#n{}"/>'
BROKEN_MATERIAL = '<library_materials><material id="m"><instance_effect url="#gone"/></material></library_materials>'
WHOLE = {
    "concave.obj": obj(),
    "triangles.obj": obj(TRIANGLES),
    "relative.obj": obj(relative=True),
    "textured.obj": obj(index="{0}/1/1"),
    "normals.obj": obj(index="{0}//1", relative=True),
    "some normals.obj": obj().replace("f 1 6", "f 1//1 6/1"),
    "padded indices.obj": obj(index="+{0:03}"),
    "materials and groups.obj": obj(between="\nusemtl a\ng one two\ns off\no again"),
    "lines and points.obj": obj(between="\nl 1 2 3\np 4\nf 1 2"),
    "comments.obj": obj(between=" # f 1 2 99 in C:\\parts\\"),
    "tabs.obj": obj().replace(" ", "\t"),
    "indented.obj": obj().replace("\nv 0", "\n  v 0").replace("\nf 1", "\n\tf 1"),
    "continued.obj": obj().replace("f 1 6 ", "f 1 6 \\\n  ").replace("v 2 1 ", "v 2 \\\r\n1 "),
    "short numbers.obj": obj().replace(" 0.5", " .5").replace("v 2 ", "v +2. ").replace(" 1.5", " 15E-1"),
    "decimal commas.obj": obj().replace(".5", ",5"),
    "colours.obj": vertices_with(" 0.1 0.2 0.3 1"),
    "weights.obj": vertices_with(" 1.0"),
    "windows.obj": "\ufeff" + obj().partition("o part0\n")[2].replace("\n", "\r\n").rstrip(),
    "old mac.obj": obj().replace("\n", "\r"),
    "latin-1.obj": ("# Größe\n" + obj().replace("part", "Füße")).encode("cp1252"),
    "solids.stl": ascii_stl(),
    "nameless.stl": ascii_stl(""),
    "awkward names.stl": ascii_stl("solid vertex normal facet endsolid"),
    "capitals.STL": ascii_stl().upper(),
    "windows.stl": "\ufeff\r\n " + ascii_stl().replace("\n", "\r\n") + "\x1a",
    "old mac.stl": ascii_stl().replace("\n", "\r").replace(" ", "\t"),
    "latin-1.stl": ascii_stl("Größe").encode("cp1252"),
    "bad normals.stl": ascii_stl().replace("normal 0 0 0", "normal -1.#IND00e+000 nan 0"),
    "binary.stl": binary_stl(),
    "binary that says solid.stl": binary_stl("solid Größe".encode("cp1252").ljust(80)),
    "padded.stl": binary_stl() + b"\0\0",
    "padded to a block.stl": binary_stl(b"solid").ljust(4096, b"\0"),
    "triangles.dae": dae(),
    "polylist.dae": dae(surface("polylist", POLYGONS, f"<vcount>{words(list(map(len, POLYGONS)))}</vcount>")),
    "polygons.dae": dae(surface("polygons", POLYGONS)),
    "fans.dae": dae(surface("trifans", [[5, 4, 3, 2, 1, 0, 6, 11], *FANS[1:-1]])),
    "strips.dae": dae(
        surface("tristrips", [[6, 0, 7, 1, 8, 2, 9, 3, 10, 4, 11, 5, 6, 0]]) + surface("trifans", FANS[:2])
    ),
    "lines.dae": dae(surface("lines", [[0, 9]]) + surface("triangles", TRIANGLES)),
    "millimetres.dae": dae(None, second("<translate>0 0 1000</translate>"), '<unit meter="0.001"/>', scale=1000),
    "inches.dae": dae(None, second("<translate>0 0 40</translate>"), '<unit meter="0.025" name="inch"/>', scale=40),
    **{f"{axis}.dae": dae(asset=f"<up_axis>{axis}</up_axis>") for axis in ("X_UP", "Y_UP", "Z_UP")},
    "instances.dae": dae(
        nodes=f"<node>{INSTANCE.format(0)}</node><node>{RAISED}{INSTANCE.format(1)}</node>",
        more=library(SHOWN, INSTANCE.format(0)),
    ),
    "nested.dae": dae(nodes=f'<node name="a">{SHOWN}<node name="a">{RAISED}{SHOWN}</node></node>'),
    "mirrored.dae": dae(nodes=second("<matrix>1 0 0 0 0 1 0 0 0 0 -1 1.5 0 0 0 1</matrix>")),
    "turned.dae": dae(nodes=second("<translate>2 0 1</translate><rotate>0 0 1 90</rotate>")),
    "unnamed axes.dae": dae().replace('name="X"', "").replace('name="Y"', 'name="y"'),
    "broken texture.dae": dae(more=BROKEN_MATERIAL),
    "utf-16.dae": dae().replace("utf-8", "utf-16").encode("utf-16"),
}

BOMB = library(SHOWN, *(INSTANCE.format(i) * 2 for i in range(40)))
REFUSED = {
    "cut.stl": (binary_stl()[:1000], "cut short.*counts 40 triangles, and it holds 18"),
    "cut, and says solid.stl": (binary_stl(b"solid")[:-1], "cut short.*counts 40 triangles, and it holds 39"),
    "miscounted.stl": (binary_stl(count=20), "counts 20 triangles, and it holds 40"),
    "joined.stl": (binary_stl() * 2, "counts 40 triangles, and it holds 81"),
    "second solid cut.stl": (ascii_stl().rpartition("facet normal")[0], "cut short: its last line is not 'endsolid'"),
    "four corners.stl": (ascii_stl().replace(" endloop", "vertex 9 9 9\nendloop", 1), "not a facet of three vertices"),
    "misspelt.stl": (ascii_stl().replace("vertex", "vertx", 3), "vertx.*not a facet of three vertices"),
    "not a number.stl": (ascii_stl().replace("1.5", "1.5.1"), r"1\.5\.1.*not a facet of three vertices"),
    "utf-16.stl": (ascii_stl().encode("utf-16"), "UTF-16"),
    "pointer.stl": ("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
    "utf-16.obj": (obj().encode("utf-16"), "UTF-16"),
    "cut.obj": (obj().rsplit(" ", 2)[0], "cut short"),
    "flat vertex.obj": (obj().replace("v 2 1 0\n", "v 2 1\n"), "'v 2 1' is not a vertex"),
    "nan.obj": (obj().replace("v 2 1 0\n", "v 2 1 nan\n"), "'v 2 1 nan' is not a vertex"),
    "index 0.obj": (obj() + "f 0 1 2\n", "index"),
    "index too high.obj": (obj() + "f 1 2 25\n", "index out of range"),
    "index too low.obj": (obj() + "f 1 2 -25\n", "index out of range"),
    "index that wraps.obj": (obj() + f"f 1 2 {2**32 + 3}\n", "is not a face"),
    "broken line.obj": (obj().replace("f 1 6 5 ", "f 1 6 5\n"), "'4 3 2' is not a statement"),
    "free form.obj": (obj() + "cstype bspline\nsurf 0 1 0 1 1 2 3 4\nend\n", "surf.*not supported"),
    "cut.dae": (dae()[:-200], "not well-formed XML"),
    "lost part.dae": (dae(nodes=second(RAISED).replace("#g", "#gone", 1)), "<geometry> '#gone', and holds 0"),
    "lost node.dae": (dae(nodes=second('<instance_node url="other.dae#n"/>')), "<node> 'other.dae#n', and holds 0"),
    "one id twice.dae": (dae(more='<library_geometries><geometry id="g"/></library_geometries>'), "holds 2"),
    "cycle.dae": (dae(nodes=second(INSTANCE.format(0)), more=library(INSTANCE.format(0))), "instance of itself"),
    "multiplying.dae": (dae(nodes=second(INSTANCE.format(40)), more=BOMB), "the limit is 2000000"),
    "skew.dae": (dae(nodes=second("<skew>45 0 1 0 1 0 0</skew>")), "<skew> is not supported"),
    "short matrix.dae": (dae(nodes=second("<matrix>1 0 0 1</matrix>")), "<matrix> holds 4 numbers"),
    "bad index.dae": (dae().replace("<p>5", "<p>5.0"), "<p> holds '5.0'"),
    "negative index.dae": (dae().replace("<p>5", "<p>-5"), "<p> holds '-5'"),
    "index too high.dae": (dae().replace("<p>5", "<p>50"), "index"),
    "miscounted.dae": (dae().replace('count="20"', 'count="10"'), "index count"),
    "uncounted.dae": (dae().replace('count="20"', 'count="0"'), "<triangles count> is '0'"),
    "bad unit.dae": (dae(asset='<unit meter="mm"/>'), "<unit meter> is 'mm'"),
    "lines alone.dae": (dae(surface("lines", [[0, 9]])), "no triangles"),
    "part.ply": ("ply", "convert to STL, OBJ or DAE"),
    "part.glb": ("glTF", "convert to STL, OBJ or DAE"),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def measures(vertices, triangles):
    whole = trimesh.Trimesh(vertices, triangles, process=False)
    return pytest.approx([whole.area, whole.volume, *whole.bounds.ravel()], abs=2e-6)


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_is_read_whole(name, tmp_path):
    mesh = load_mesh(saved(tmp_path, name, WHOLE[name]), (1, 1, 1))
    assert measures(mesh.vertices, mesh.triangles) == [2 * AREA, 2 * VOLUME, 0, 0, 0, *SIZE + UP]


@pytest.mark.parametrize("name", ["relative.obj", "solids.stl", "binary.stl", "strips.dae", "instances.dae"])
def test_coal_reads_the_same(name, tmp_path):
    path = saved(tmp_path, name, WHOLE[name])
    theirs = coal.MeshLoader().load(str(path), np.ones(3)).vertices()
    assert {*map(tuple, load_mesh(path, (1, 1, 1)).vertices.round(6))} == {*map(tuple, theirs.round(6))}


@pytest.mark.parametrize("name", REFUSED)
def test_or_is_refused_with_its_cause(name, tmp_path):
    content, cause = REFUSED[name]
    with pytest.raises(ep.InputError, match=f"(: |^\\.).*{cause}"):
        load_mesh(saved(tmp_path, name, content), (1, 1, 1))


def test_a_small_shift_of_a_node_is_kept(tmp_path):
    path = saved(tmp_path, "m.dae", dae(nodes=f"<node><translate>0 0 0.003</translate>{SHOWN}</node>"))
    assert load_mesh(path, (1, 1, 1)).vertices[:, 2].min() == pytest.approx(0.003)


@pytest.mark.parametrize("name", ["concave.obj", "solids.stl", "binary.stl", "polylist.dae"])
def test_a_changed_byte_is_read_or_refused(name, tmp_path):
    whole, random, refused = saved(tmp_path, name, WHOLE[name]).read_bytes(), np.random.default_rng(0), 0
    for place, byte in zip(random.integers(len(whole), size=25), random.bytes(25), strict=True):
        try:
            mesh = load_mesh(saved(tmp_path, name, whole[:place] + bytes([byte]) + whole[place + 1 :]), (1, 1, 1))
            assert len(mesh.triangles) >= 40 - 4 * name.endswith(".obj")  # a face can turn into a comment
        except ep.InputError:
            refused += 1
    assert refused


@pytest.mark.filterwarnings("ignore:planning on assumed limits")
def test_every_part_of_a_link_keeps_out_of_a_wall(tmp_path):
    saved(tmp_path, "m.obj", WHOLE["relative.obj"])
    urdf = """<robot name="r"><link name="base"/>
      <link name="tool"><collision><geometry><mesh filename="m.obj"/></geometry></collision></link>
      <joint name="x" type="prismatic"><parent link="base"/><child link="tool"/>
      <limit lower="-9" upper="9" velocity="1" effort="0"/></joint></robot>"""
    planner, scene = ep.Planner(parse_robot(urdf, folder=tmp_path)), ep.Scene()
    scene.add("kerb", ep.Box(0.2, 9, 0.2), ep.Pose((3.1, 0, 0)))
    assert planner.clearance({"x": 0.9}, scene) == pytest.approx(0.1, rel=2e-3)
    assert planner.clearance({"x": 2.0}, scene) == 0
