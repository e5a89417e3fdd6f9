"""Files that are too large, too deep, or that multiply as they are read."""

import pytest

import ep_planner as ep
from ep_planner.collision import shapes
from ep_planner.formats import meshes
from ep_planner.formats.robot import parse_robot
from ep_planner.formats.yaml_text import read_message

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
ENTITIES = '<!ENTITY e0 "text">' + "".join(f'<!ENTITY e{i + 1} "{10 * f"&e{i};"}">' for i in range(12))
LINK = '<robot name="r"><link name="a"/></robot>'
TRIANGLES = "v 0 0 0\nv 300 0 0\nv 0 300 0\nv 0 0 300\nf 1 2 3\nf 1 2 4\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100 + "]" * 100, "line 1 is nested more than 64 deep"),
        ("- " * 1_000_000, "line 1 is nested more than 64 deep"),
        (ALIASES, "line 18: aliases stand for more than 1,000,000 values"),
        ("world: &w {<<: *w}", "aliases stand for more"),
        ("group_name: !!int arm", "does not suit its tag"),
        ("group_name: !!bool arm", "does not suit its tag"),
    ],
    ids=["brackets", "dashes", "aliases", "cycle", "int", "bool"],
)
def test_yaml_past_a_limit(text, message, tmp_path):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(ep.InputError, match=rf"m\.yaml: .*{message}"):
        ep.load_request(tmp_path / "m.yaml")


def test_ordinary_aliases_are_read(tmp_path):
    (tmp_path / "m.yaml").write_text("a: &fast {v: &two 2}\nb: {<<: *fast, w: *two}")
    assert read_message(tmp_path / "m.yaml")["b"] == {"v": "2", "w": "2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<robot>" + "<a>" * 1000 + "</a>" * 1000 + "</robot>", "nested more than 64 deep"),
        (f'<!DOCTYPE robot [{ENTITIES}]><robot name="&e12;"/>', "amplification"),
        ('<!DOCTYPE robot [<!ENTITY e SYSTEM "links.xml">]><robot>&e;</robot>', "undefined entity"),
        ("<robot>" + "<link/>" * 2001 + "</robot>", "2001 links or joints, and the limit is 2000"),
        (LINK + " " * (16 << 20), "the limit is 16 MiB"),
    ],
    ids=["nesting", "entities", "external", "links", "size"],
)
def test_xml_past_a_limit(text, message):
    with pytest.raises(ep.InputError, match=f"URDF: .*{message}"):
        parse_robot(text)


def test_subgroups_past_the_limit():
    groups = "".join(f'<group name="g{i}"><group name="g{i + 1}"/></group>' for i in range(2000))
    with pytest.raises(ep.InputError, match="nested more than 64 deep"):
        parse_robot(LINK, f"<robot>{groups}</robot>")


@pytest.mark.parametrize("load", [ep.load_robot, ep.load_scene, lambda path: meshes.load_mesh(path, (1, 1, 1))])
def test_a_huge_file_is_refused_unread(load, tmp_path):
    with open(tmp_path / "huge.stl", "wb") as file:
        file.truncate(300 << 20)
    with pytest.raises(ep.InputError, match="314,572,800 bytes, and the limit is 256 MiB"):
        load(tmp_path / "huge.stl")


def test_too_many_triangles(tmp_path, monkeypatch):
    (tmp_path / "m.obj").write_text(TRIANGLES)
    monkeypatch.setattr(shapes, "MOST_TRIANGLES", 1)
    with pytest.raises(ep.InputError, match="has 2 triangles, and the limit is 1: simplify it"):
        meshes.load_mesh(tmp_path / "m.obj", (1, 1, 1))


@pytest.mark.parametrize(("scale", "warning"), [(1, "300 m across"), (1e-3, ""), (1e-6, "0.0003 m across")])
def test_a_mesh_in_the_wrong_unit_is_warned_of(scale, warning, tmp_path, caplog):
    (tmp_path / "m.obj").write_text(TRIANGLES)
    meshes.load_mesh(tmp_path / "m.obj", (scale,) * 3)
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
