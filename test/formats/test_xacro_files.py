"""Robots written in xacro."""

import shutil

import pytest

import ep_planner as ep
from ep_planner.formats import xacro_files
from ep_planner.formats.robot import parse_robot

TOP = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'
ARM = """<xacro:arg name="prefix" default=""/><xacro:arg name="short" default="False"/>
<xacro:include filename="$(find parts)/macros.xacro"/>
<xacro:property name="sizes" value="${xacro.load_yaml('sizes.yaml')}"/>
<link name="base"/><xacro:bar name="$(arg prefix)bär" length="${sizes.short if $(arg short) else sizes.long}"/>"""
MACROS = """<xacro:macro name="bar" params="name length">
<link name="${name}"><collision><geometry><mesh filename="file://$(find arm)/meshes/m.obj" scale="${length} 1 1"/>
</geometry></collision></link>
<joint name="${name}_joint" type="revolute"><parent link="base"/><child link="${name}"/>
<limit lower="${-pi/2}" upper="${radians(90)}" velocity="1" effort="1"/></joint></xacro:macro>"""
GROUP = '<xacro:arg name="group" default="all"/><group name="$(arg group)"><link name="$(arg prefix)bär"/></group>'


@pytest.fixture
def arm(tmp_path, monkeypatch):
    """A checkout that is not named after its package, beside another package."""
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    files = {
        "Arm Description/package.xml": "<package><name>arm</name></package>",
        "Arm Description/urdf/arm.urdf.xacro": TOP.format(ARM),
        "Arm Description/urdf/arm.srdf": TOP.format(GROUP),
        "Arm Description/urdf/sizes.yaml": "{short: 0.25, long: 0.5}",
        "Arm Description/meshes/m.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n",
        "parts/macros.xacro": TOP.format(MACROS),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / "Arm Description/urdf/arm.urdf.xacro"


def length_of(robot, link):
    return robot.links[link].solids[0].shape.vertices[:, 0].max()


def test_macros_includes_and_defaults(arm):
    robot = ep.load_robot(arm)
    assert length_of(robot, "bär") == 0.5
    assert robot.limits["bär_joint"].lower == pytest.approx(-1.5707963)


def test_arguments_reach_the_urdf_and_the_srdf_as_text(arm):
    prefix = '<a b="c">; & '
    robot = ep.load_robot(arm, arm.with_name("arm.srdf"), xacro_args={"prefix": prefix, "short": 1, "group": True})
    assert robot.groups == {"true": (f"{prefix}bär_joint",)}
    assert length_of(robot, f"{prefix}bär") == 0.25


def test_find_looks_in_the_sourced_workspaces(arm, tmp_path, monkeypatch):
    shutil.move(tmp_path / "parts", tmp_path / "install/share/parts")
    with pytest.raises(ep.InputError, match=r"arm\.urdf\.xacro: .*'parts' was not found: source the workspace"):
        ep.load_robot(arm)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert ep.load_robot(arm).joint_names == ("bär_joint",)


def test_a_misspelt_argument_is_refused(arm):
    with pytest.raises(ep.InputError, match="no xacro argument 'prefx': did you mean 'prefix'"):
        ep.load_robot(arm, xacro_args={"prefx": "left_"})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<link name="$(arg side)"/>', "'side' has no default: give it as side:=VALUE"),
        ('<link name="${lenght}"/>', "'lenght' is not defined"),
        ("<xacro:gripper/>", "unknown macro name: xacro:gripper"),
        ('<xacro:include filename="absent.xacro"/>', "No such file.*absent.xacro"),
        ('<xacro:include filename="arm.urdf.xacro"/>', "recursion"),
    ],
)
def test_a_faulty_file_gets_one_line(body, message, arm):
    arm.write_text(TOP.format(body))
    with pytest.raises(ep.InputError, match=rf"arm\.urdf\.xacro: xacro cannot expand it: .*{message}.*\Z"):
        ep.load_robot(arm)


def test_macros_that_multiply_are_stopped(arm, monkeypatch):
    twice = 2 * '<xacro:m n="${n - 1}"/>'
    macro = f'<xacro:macro name="m" params="n"><xacro:if value="${{n}}">{twice}</xacro:if></xacro:macro>'
    arm.write_text(TOP.format(macro + '<xacro:m n="60"/>'))
    monkeypatch.setattr(xacro_files, "MOST_SECONDS", 0.5)
    with pytest.raises(ep.InputError, match="a macro that never ends"):
        ep.load_robot(arm)


def test_a_published_text_is_never_run_as_xacro():
    with pytest.raises(ep.InputError, match="give the path of the file, or expand it first"):
        parse_robot(TOP.format(ARM))
