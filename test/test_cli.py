"""`ep-planner`: its files, messages and exit codes."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin
import pytest
import referee
import yaml
from arms import DEMO_JOINTS, obstacle, request_message, scene_message
from referee_torque import TorqueReferee

from ep_planner.cli import main

START, GOAL = [-1, 0.5, 1.4, -0.33, -1.57, 0], [1, 0.5, 1.4, -0.33, -1.57, 0]
REQUEST = request_message(DEMO_JOINTS, START, GOAL, group_name="arm", allowed_planning_time=60)
SCENE = scene_message(obstacle("post", "box", (0.1, 0.1, 0.5), (0.65, 0, 0.25)))


@pytest.fixture
def run(demo_files, tmp_path, monkeypatch):
    """Run the command in a folder that holds a scene, a request and an earlier out.yaml."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out.yaml").write_text("earlier")

    def command(messages=(SCENE, REQUEST), **changes):
        for name, message in zip(("scene.yaml", "request.yaml"), messages, strict=True):
            (tmp_path / name).write_text(yaml.safe_dump(message))
        options = demo_files._asdict() | {name: f"{name}.yaml" for name in ("scene", "request", "out")} | changes
        return main(["plan", *(f"--{name}={value}" for name, value in options.items() if value)])

    return command


def test_the_written_trajectory_passes_the_referee(run, demo_referee, tmp_path, capsys):
    assert run(plot="motion.png") == 0
    demo_referee.set_scene(SCENE)
    assert demo_referee.judge(REQUEST, *referee.read_trajectory("out.yaml")).faults == []
    assert (tmp_path / "motion.png").read_bytes().startswith(b"\x89PNG")
    assert "proven clearance" in capsys.readouterr().err


def test_a_payload_a_duration_and_feed_forward(demo_files, tmp_path, capsys):
    (tmp_path / "request.yaml").write_text(yaml.safe_dump(REQUEST))
    files = demo_files._asdict() | {"request": tmp_path / "request.yaml", "out": tmp_path / "out.yaml"}
    command = ["plan", *(f"--{name}={path}" for name, path in files.items()), "--payload", "tool0"]
    assert main([*command, "3", "0", "-0.1", "0.2", "--objective=energy", "--duration=3", "--feed-forward"]) == 0
    names, times, *states = referee.read_trajectory(files["out"])
    judge = TorqueReferee(demo_files.urdf, ("tool0", 3.0, (0, -0.1, 0.2), np.zeros((3, 3))))
    efforts = [point["effort"] for point in referee.read_yaml(files["out"])["points"]]
    np.testing.assert_allclose(efforts, judge.at(names, *states), atol=1e-9)
    assert times[-1] == 3.0
    assert [main([*command, *more]) for more in (["60"], ["60", "--no-torque-limits"], ["heavy"], [])] == [1, 0, 2, 2]
    assert "[OVERLOADED]" in capsys.readouterr().err


def test_a_urdf_alone_plans_with_a_warning(run, capsys):
    assert run((SCENE, REQUEST | {"group_name": ""}), srdf=None, limits=None, scene=None) == 0
    assert "ep-planner: warning: planning on assumed limits" in capsys.readouterr().err


def test_names_stay_text_in_the_picture(run, demo_files, tmp_path):
    name = r"_$\nosuch{$ <b>"
    urdf = ElementTree.parse(demo_files.urdf)
    urdf.getroot().set("name", name)
    urdf.find("joint[@name='elbow']").set("name", name)
    urdf.write("odd.urdf")
    request = request_message([name if joint == "elbow" else joint for joint in DEMO_JOINTS], START, START)
    assert run(({}, request), urdf="odd.urdf", limits=None, plot="still.svg") == 0
    assert (tmp_path / "still.svg").read_text().count(r"_$\nosuch{$ &lt;b&gt;") == 2


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ({"messages": (scene_message(obstacle("ball", "sphere", [0.3], (0, 0, 0.3))), REQUEST)}, 1, "ball"),
        ({"messages": (SCENE, request_message(DEMO_JOINTS, START, [0, 0, 3, 0, 0, 0]))}, 1, "'elbow' at 3"),
        ({"messages": (SCENE, REQUEST | {"group_name": "leg"})}, 2, "no group 'leg'"),
        ({"messages": (REQUEST, REQUEST)}, 2, "scene.yaml: allowed_planning_time is not a known field"),
        ({"urdf": "absent.urdf"}, 2, "absent.urdf: cannot read"),
        ({"plot": "nowhere/motion.png"}, 2, "a folder that exists"),
        ({"plot": "motion.doc"}, 2, ".png"),
        ({"request": "./out.yaml"}, 2, "--out and --request are both"),
    ],
)
def test_a_failure_prints_one_message_and_leaves_the_output_alone(run, changes, status, message, tmp_path, capsys):
    assert run(**changes) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (tmp_path / "out.yaml").read_text() == "earlier"


def test_a_missing_option_is_bad_input(run, capsys):
    assert run(request=None) == 2
    assert "--request" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--scene a.yaml --scene b.yaml", "--scene: is given twice"),
        ("--payload left 9 --payload right 1", "--payload: is given twice"),
        ("--no-torque", "unrecognized arguments: --no-torque"),
    ],
)
def test_no_option_is_dropped_or_guessed(words, message, capsys):
    assert main(["plan", "--urdf=u", "--request=r", "--out=o", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_help_does_not_load_numba():
    script = "import sys, ep_planner.cli as cli; sys.exit(cli.main(['plan', '--help']) or 'numba' in sys.modules)"
    assert "--urdf" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_a_named_state_is_a_goal(run):
    request = request_message(DEMO_JOINTS, GOAL, GOAL, allowed_planning_time=60)
    assert run((SCENE, request | {"goal_constraints": [{"name": "home"}]})) == 0
    assert referee.read_trajectory("out.yaml")[2][-1] == pytest.approx(START)


@pytest.mark.parametrize("parameterization", [0, 1])
def test_a_straight_line_under_a_speed_cap(run, demo_referee, parameterization):
    def tool(q):
        pin.framesForwardKinematics(demo_referee.model, demo_referee.data, np.array(q, float))
        return demo_referee.data.oMf[demo_referee.model.getFrameId("tool0")].copy()

    begin, down = tool(START), np.array([0, 0, -0.1])
    region = {
        "primitives": [{"type": "box", "dimensions": [0.002] * 3}],
        "primitive_poses": [{"position": (begin.translation + down).tolist()}],
    }
    turn = {"orientation": pin.Quaternion(begin.rotation).coeffs().tolist(), "parameterization": parameterization}
    goal = {
        "position_constraints": [{"link_name": "tool0", "constraint_region": region}],
        "orientation_constraints": [{"link_name": "tool0", **turn}],
    }
    assert run((SCENE, REQUEST | {"goal_constraints": [goal], "planner_id": "LIN", "max_cartesian_speed": 0.1})) == 0
    _, times, *columns = referee.read_trajectory("out.yaml")
    ticks = np.linspace(0, times[-1], 500)
    poses = [tool(q) for q in referee.controller_spline(np.array(times), *map(np.array, columns))(ticks)]
    path = np.array([pose.translation for pose in poses]) - begin.translation
    assert path[-1] == pytest.approx(down, abs=1e-3)
    assert np.abs(path[:, :2]).max() < 2e-3
    assert np.abs(pin.log3(begin.rotation.T @ poses[-1].rotation)).max() < 2e-3
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() <= 0.1 * ticks[1]


def check(capsys, **options):
    """The exit status, and the lines of each section of the report."""
    status = main(["check", *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())])
    sections = [section.splitlines() for section in capsys.readouterr().out.split("\n\n")[1:]]
    return status, {title.split()[0]: [" ".join(line.split()) for line in lines] for title, *lines in sections}


def test_check_reports_what_it_understood(demo_files, capsys):
    status, report = check(capsys, **demo_files._asdict())
    assert (status, report["Faults"], report["Named"]) == (0, ["none"], ["home"])
    assert report["Groups"] == [f"arm: {', '.join(DEMO_JOINTS)}"]
    assert report["Pairs"][0] == "base_link (SRDF): shoulder"
    elbow = referee.read_yaml(demo_files.limits)["joint_limits"]["elbow"]
    assert report["Joints"][3].endswith(" ".join(f"{elbow[f'max_{rate}']:g}" for rate in referee.RATES) + " 150")
    assert report["Inertias"] == ["usable: 17.4 kg move"]


BALLS = """<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="a">
<collision><geometry><sphere radius="0.1"/></geometry></collision></link>
<xacro:macro name="ball" params="name parent x">
<link name="${name}"><collision><origin xyz="${x} 0 0"/><geometry><sphere radius="0.1"/></geometry></collision></link>
<joint name="to_${name}" type="prismatic"><parent link="${parent}"/><child link="${name}"/>
<limit lower="0" upper="$(arg stroke)" velocity="2" effort="1"/></joint></xacro:macro>
<xacro:ball name="b" parent="a" x="0"/><xacro:ball name="c" parent="b" x="0"/></robot>"""
CHECK_ALL = '<enable_collisions link1="a" link2="b"/>'


def test_check_marks_what_it_assumed(tmp_path, capsys):
    (tmp_path / "r.xacro").write_text(BALLS)
    status, report = check(capsys, urdf=tmp_path / "r.xacro", xacro_args="stroke:=0.01")
    assert (status, report["Joints"][1]) == (0, "to_b prismatic 0 to 0.01 2 2* 20* 1")
    assert report["Pairs"] == ["a (adjacent): b", "a (always touching): c", "b (adjacent): c"]
    assert check(capsys, urdf=tmp_path / "r.xacro", xacro_args="stroke:=1")[1]["Checked"] == ["a and c"]


@pytest.mark.parametrize(
    ("stroke", "state", "faults"),
    [
        (0.01, 'name="to_b" value="0"', 3 * ["touch in every posture"]),
        (1, 'name="to_b" value="0.1"', ["in the state 's', 'a' and 'b' collide"]),
        (1, 'name="to_b" value="1.5"', ["puts 'to_b' at 1.5, which is 0.5 outside"]),
        (1, 'name="to_d" value="0.5"', ["['to_d'], which the URDF lacks"]),
    ],
)
def test_check_finds_faults(stroke, state, faults, tmp_path, capsys):
    urdf, srdf = tmp_path / "r.xacro", tmp_path / "r.srdf"
    urdf.write_text(BALLS)
    srdf.write_text(f'<robot>{CHECK_ALL}<group_state name="s" group="g"><joint {state}/></group_state></robot>')
    status, report = check(capsys, urdf=urdf, srdf=srdf, xacro_args=f"stroke:={stroke}")
    assert status == 1
    assert all(words in line for words, line in zip(faults, report["Faults"], strict=True))
