"""`ep-planner plan`: its files, messages and exit codes."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
import referee
import yaml
from arms import DEMO_JOINTS, obstacle, request_message, scene_message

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


def test_help_does_not_load_numba():
    script = "import sys, ep_planner.cli as cli; sys.exit(cli.main(['plan', '--help']) or 'numba' in sys.modules)"
    assert "--urdf" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
