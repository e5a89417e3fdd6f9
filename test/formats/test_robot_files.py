"""URDF, SRDF and limits: against Pinocchio where it reads the same files, and every refusal."""

import math

import coal
import numpy as np
import pinocchio as pin
import pytest
from made_robots import random_tree
from random_problems import touches

from ep_planner.collision.shapes import Box, Capsule, Cylinder, Mesh, Sphere
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.robot import load_robot, parse_robot
from ep_planner.robot.description import JointType

URDF = """<?xml version="1.0"?>
<robot name="pair">
  <link name="base"><collision><geometry><box size="0.1 0.2 0.3"/></geometry></collision></link>
  <link name="arm"><collision><origin xyz="0 0 0.5"/><geometry><sphere radius="0.1"/></geometry></collision></link>
  <link name="left"/><link name="right"/><link name="tip"/>
  <joint name="turn" type="revolute">
    <parent link="base"/><child link="arm"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="2" velocity="1.5" effort="1"/>
    <safety_controller soft_lower_limit="-0.9" soft_upper_limit="1.9" k_velocity="1"/>
  </joint>
  <joint name="wheel" type="continuous"><parent link="arm"/><child link="right"/></joint>
  <joint name="slide" type="prismatic">
    <parent link="arm"/><child link="left"/><limit upper="0.1" velocity="0" effort="1"/>
  </joint>
  <joint name="mount" type="fixed"><parent link="left"/><child link="tip"/></joint>
</robot>"""


def with_srdf(body):
    return parse_robot(URDF, f'<robot name="pair">{body}</robot>')


def with_limits(folder, text):
    (folder / "limits.yaml").write_text(text)
    return parse_robot(URDF, limits=folder / "limits.yaml")


def assert_same_solid(shape, theirs):
    if isinstance(shape, Mesh):
        corners = [[theirs.tri_indices(i)[k] for k in range(3)] for i in range(theirs.num_tris)]
        ours, expected = shape.vertices[shape.triangles], theirs.vertices()[corners]
        areas = [np.linalg.norm(np.cross(t[:, 1] - t[:, 0], t[:, 2] - t[:, 0]), axis=1).sum() for t in (ours, expected)]
        assert areas[0] == pytest.approx(areas[1], rel=1e-5)
        for bound in (np.min, np.max):
            assert bound(ours, axis=(0, 1)) == pytest.approx(bound(expected, axis=(0, 1)), abs=1e-7)
    elif isinstance(theirs, coal.Box):
        assert shape == Box(*(2 * theirs.halfSide))
    elif isinstance(theirs, coal.Cylinder):
        assert shape == Cylinder(theirs.radius, 2 * theirs.halfLength)
    else:
        assert shape == Sphere(theirs.radius)


def assert_agrees_with_pinocchio(files):
    robot, judge = files.load(), files.referee()
    names = list(robot.joint_names)
    assert set(names) == set(judge.indices) - set(judge.mimics)
    posture = np.random.default_rng(0).uniform(-1, 1, len(names))
    touches(judge, names, posture)
    pin.updateFramePlacements(judge.model, judge.data)
    poses = robot.link_poses(dict(zip(names, posture, strict=True)))
    for link, pose in poses.items():
        assert pose == pytest.approx(judge.data.oMf[judge.model.getFrameId(link, pin.BODY)].homogeneous, abs=1e-12)

    solids = {f"{link.name}_{i}": (link, solid) for link in robot.links.values() for i, solid in enumerate(link.solids)}
    assert set(solids) == {item.name for item in judge.links.geometryObjects}
    for index, (item, where) in enumerate(zip(judge.links.geometryObjects, judge.world_data.oMg, strict=True)):
        link, solid = solids[item.name]
        assert poses[link.name] @ solid.pose.matrix == pytest.approx(where.homogeneous, abs=1e-12)
        if index not in judge.misread:
            assert_same_solid(solid.shape, item.geometry)

    checked = {frozenset((pair.first, pair.second)) for pair in judge.links.collisionPairs}
    items = list(judge.links.geometryObjects)
    for i, j in zip(*np.triu_indices(len(items), 1), strict=True):
        if items[i].parentJoint != items[j].parentJoint:
            pair = frozenset(solids[items[k].name][0].name for k in (i, j))
            assert (pair in robot.semantics.exempt_pairs) == (frozenset((i, j)) not in checked)

    for name in names:
        limits = robot.joints[name].limits
        assert (limits.lower, limits.upper) == judge.position_limits(name)
        for rate in ("velocity", "acceleration", "jerk"):
            assert getattr(limits, rate) == judge.rate_limits([name], rate)[0]


def test_the_demo_arm_agrees_with_pinocchio(demo_files):
    assert_agrees_with_pinocchio(demo_files)


def test_the_benchmark_robots_agree_with_pinocchio(shared_files):
    assert_agrees_with_pinocchio(shared_files)


@pytest.mark.parametrize("seed", range(5))
def test_random_trees_agree_with_pinocchio(seed, tmp_path):
    assert_agrees_with_pinocchio(random_tree(tmp_path / "tree", np.random.default_rng(seed))[0])


def test_urdf_defaults():
    joints = parse_robot(URDF).joints
    assert joints["wheel"].axis == (1, 0, 0)
    assert (joints["slide"].limits.lower, joints["slide"].limits.velocity) == (0, None)
    assert (joints["turn"].limits.soft_lower, joints["turn"].limits.soft_upper) == (-0.9, 1.9)


@pytest.mark.parametrize("word", ["planar", "floating", "ball", "spherical", "cylindrical", "pointing"])
def test_joints_of_several_axes(word):
    joint = parse_robot(URDF.replace("continuous", word)).joints["wheel"]
    assert joint.type is JointType(word.replace("spherical", "ball"))


def test_capsule():
    robot = parse_robot(URDF.replace('<sphere radius="0.1"/>', '<capsule radius="0.1" length="0.4"/>'))
    assert robot.links["arm"].solids[0].shape == Capsule(radius=0.1, height=0.4)


@pytest.mark.parametrize(
    "saved",
    [
        URDF.encode("utf-8-sig"),
        URDF.encode("utf-16"),
        ("\n  " + URDF).replace("\n", "\r\n").encode(),
        URDF.replace('"1.0"?>', '"1.0" encoding="ISO-8859-1"?><!-- 90° -->').encode("latin-1"),
        URDF.replace("<robot ", '<robot xmlns="urn:example" ').encode(),
        URDF.replace('"0 0 0.5"', '" 0\n\t0  5e-1 "').encode(),
        URDF.replace("</robot>", '<gazebo><joint name="x"/></gazebo><transmission/></robot>').encode(),
        URDF.replace("</robot>", '<gazebo><sensor:camera a:b="c"><x/></sensor:camera></gazebo></robot>').encode(),
        URDF.replace("<sphere ", '<sphere xmlns:a="urn:a" a:b="c" ').replace("<axis", "<a:axis/><axis").encode(),
    ],
    ids=["bom", "utf-16", "windows", "latin-1", "namespace", "spacing", "extensions", "undeclared prefix", "prefixes"],
)
def test_a_urdf_reads_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "robot.urdf").write_bytes(saved)
    robot, clean = load_robot(tmp_path / "robot.urdf"), parse_robot(URDF)
    assert (robot.links, robot.joints) == (clean.links, clean.joints)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("collision>", "colision>", "link 'base'.*<colision>.*did you mean <collision>"),
        ("<origin", "<orgin", "link 'arm'.*did you mean <origin>"),
        ("<origin xyz", "<origin pos", "no attribute 'pos'"),
        ("0 0 0.5", "0, 0, 0.5", "<origin xyz> is '0,'"),
        ("0 0 0.5", "0 0.5", "give 3 numbers"),
        ('radius="0.1"', 'radius="nan"', "<sphere radius> is 'nan'"),
        ('radius="0.1"', 'radius="-0.1"', "link 'arm'.*negative"),
        ('radius="0.1"', 'radius="${r}"', "link 'arm'.*finite number"),
        ("<sphere", "<cone", "<cone> is not supported"),
        ("<sphere", '<box size="1 1 1"/><sphere', "exactly one shape"),
        ('upper="2"', 'uper="2"', "joint 'turn'.*did you mean 'upper'"),
        ('<limit upper="0.1" velocity="0" effort="1"/>', "", "joint 'slide'.*needs a <limit>"),
        ('"continuous"', '"continous"', "did you mean 'continuous'"),
        ("</robot>", '<xacro:include filename="more"/></robot>', "xacro cannot expand it"),
        ("</robot>", "", "not well-formed XML.*line"),
        ('<child link="tip"/>', '<child link="top"/>', "top"),
    ],
)
def test_a_faulty_urdf_is_refused_by_name(old, new, message, tmp_path):
    (tmp_path / "faulty.urdf").write_text(URDF.replace(old, new))
    with pytest.raises(InputError, match=f"faulty.urdf: .*{message}"):
        load_robot(tmp_path / "faulty.urdf")


def test_a_link_that_is_drawn_but_never_checked_is_warned_of(caplog):
    parse_robot(URDF.replace('<link name="tip"/>', '<link name="tip"><visual/></link>'))
    assert "no <collision> geometry, and may hit anything: tip" in caplog.text


def test_missing_and_swapped_files(demo_files, tmp_path):
    with pytest.raises(InputError, match=r"absent\.srdf: cannot read"):
        load_robot(demo_files.urdf, tmp_path / "absent.srdf")
    with pytest.raises(InputError, match="is this the URDF"):
        load_robot(demo_files.srdf)
    with pytest.raises(InputError, match="not an SRDF"):
        load_robot(demo_files.urdf, demo_files.urdf)


def test_groups_come_depth_first_with_siblings_by_name():
    groups = with_srdf(
        """<group name="all"><group name="ends"/><joint name="turn"/></group>
        <group name="ends"><joint name="wheel"/><link name="left"/></group>
        <group name="chain"><chain base_link="base" tip_link="tip"/></group>
        <group name="across"><chain base_link="right" tip_link="tip"/></group>"""
    ).groups
    assert groups == {
        "all": ("turn", "slide", "wheel"),
        "ends": ("slide", "wheel"),
        "chain": ("turn", "slide"),
        "across": ("slide", "wheel"),
    }


def test_passive_and_unknown_members_are_left_out(caplog):
    members = '<joint name="turn"/><joint name="wheel"/><link name="camera"/>'
    assert with_srdf(f'<group name="g">{members}</group><passive_joint name="wheel"/>').groups == {"g": ("turn",)}
    assert "'camera', which the robot lacks" in caplog.text


def test_collision_rules_rise_in_precedence():
    robot = with_srdf(
        """<disable_collisions link1="left" link2="arm"/><disable_collisions link1="base" link2="absent"/>
        <enable_collisions link1="arm" link2="left"/><enable_collisions link1="arm" link2="base"/>
        <disable_default_collisions link="arm"/>"""
    )
    assert robot.semantics.exempt_pairs == {frozenset(("arm", other)) for other in ("left", "right", "tip")}


def test_a_virtual_joint_names_the_root_frame():
    assert "map" in with_srdf('<virtual_joint name="v" type="fixed" parent_frame="map" child_link="base"/>').root_frames


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<group name="a"><group name="b"/></group><group name="b"><group name="a"/></group>', "contains itself"),
        ('<group name="a"/><group name="a"/>', "defined twice"),
        ('<enable_collisions link1="arm" link2="bse"/>', "did you mean 'base'"),
        ('<enable_collision link1="arm" link2="base"/>', "did you mean <enable_collisions>"),
        ('<disable_collisions link1="arm"/>', "needs the attribute 'link2'"),
    ],
)
def test_a_faulty_srdf_is_refused(body, message):
    with pytest.raises(InputError, match=f"SRDF: .*{message}"):
        with_srdf(body)


def test_the_limits_file_overrides_the_urdf(tmp_path):
    joints = with_limits(
        tmp_path,
        """
        default_velocity_scaling_factor: 0.1
        joint_limits:
          wheel: &usual {has_velocity_limits: true, max_velocity: 3, has_jerk_limits: yes, max_jerk: 1e2}
          turn:
            <<: *usual
            max_jerk: 50
            max_position: !degrees 135
            has_acceleration_limits: true
            max_acceleration: 4
            has_deceleration_limits: true
            max_deceleration: -2
          slide: {has_acceleration_limits: false, max_acceleration: 0}
          absent_gripper: {has_velocity_limits: true, max_velocity: 1}
        """,
    ).joints
    turn = joints["turn"].limits
    assert (turn.velocity, turn.acceleration, turn.jerk, joints["wheel"].limits.jerk) == (3, 2, 50, 100)
    assert (turn.lower, turn.soft_lower, turn.upper, turn.soft_upper) == (-1, -0.9, 0.75 * math.pi, math.inf)
    assert joints["slide"].limits.acceleration is None


@pytest.mark.parametrize("stray", ["has_jerk: false", "has_soft_limits: False", "has_velocity_limit: no"])
def test_an_unknown_switch_that_is_off_asks_for_nothing(stray, tmp_path):
    entry = "has_acceleration_limits: true, max_acceleration: 3"
    limits = with_limits(tmp_path, f"joint_limits: {{turn: {{{entry}, {stray}}}}}").limits["turn"]
    assert (limits.velocity, limits.acceleration) == (1.5, 3)


def test_switching_a_limit_off_leaves_the_urdfs(tmp_path):
    robot = with_limits(tmp_path, "joint_limits: {turn: {has_velocity_limits: false, max_velocity: 9}}")
    assert robot.limits["turn"].velocity == 1.5


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("trun: {}", "trun is no joint of the URDF: did you mean 'turn'"),
        ("turn: {max_velocty: 1}", "did you mean 'max_velocity'"),
        ("turn: {has_jerk: true, max_jerk: 1}", "has_jerk is not a known field"),
        ("turn: {has_jerk: false, max_jerk: 1}", "has_jerk_limits is missing: set it to true"),
        ("turn: {has_jerk: false, max_jrek: 1}", "did you mean 'max_jerk'"),
        ("turn: {has_jerk: }", "has_jerk is not a known field"),
        ("turn: {max_velocity: 1}", "has_velocity_limits is missing: set it to true"),
        ("turn: {has_jerk_limits: true}", "max_jerk is missing"),
        ("turn: {has_jerk_limits: true, max_jerk: 0}", "max_jerk is '0': give a positive limit"),
        ("turn: {has_jerk_limits: ture, max_jerk: 1}", "give true or false"),
        ("turn: {has_velocity_limits: true, max_velocity: }", "max_velocity is missing: give its value"),
        ("turn: {has_effort_limits: true, max_effort: }", "max_effort is missing: give its value"),
        ("turn: {max_position: }", "max_position is missing: give its value"),
        ("turn: {min_position: 3}", "3 to 2 is empty"),
    ],
)
def test_a_faulty_limits_file_is_refused(entry, message, tmp_path):
    with pytest.raises(InputError, match=f"limits.yaml: joint_limits.*{message}"):
        with_limits(tmp_path, f"joint_limits: {{{entry}}}")


@pytest.mark.parametrize("tag", ["inertia", "Inertial", "intertial"])
def test_a_misspelt_inertial_does_not_pass_for_a_link_with_no_mass(tag):
    (link,) = parse_robot(f'<robot><link name="a"><{tag}><mass value="1"/></{tag}></link></robot>').links.values()
    assert "did you mean <inertial>" in link.inertial_flaw


def test_a_range_on_a_continuous_joint_is_not_ignored(tmp_path):
    with pytest.raises(InputError, match="make the joint revolute") as refusal:
        with_limits(tmp_path, "joint_limits: {wheel: {max_position: 1}}")
    assert refusal.value.code is ErrorCode.UNSUPPORTED


def test_an_srdf_that_is_silent_on_collisions_exempts_only_adjacent_links(demo_files, caplog):
    robot = parse_robot(demo_files.urdf.read_text(), "<robot/>")
    assert frozenset(("shoulder", "upper_arm")) in robot.semantics.exempt_pairs
    assert frozenset(("shoulder", "forearm")) not in robot.semantics.exempt_pairs
    assert "says nothing of collisions" in caplog.text
