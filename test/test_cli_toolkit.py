"""`ep-planner certify`, replaying a saved failure, and the first files that `ep-planner check` writes."""

import re
import shutil
from pathlib import Path

import made_robots
import numpy as np
import pytest
import referee
import tiny_robots as tiny
from arms import DEMO_ARM, DEMO_JOINTS, RobotFiles

import ep_planner as ep
from ep_planner.cli import main
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.pairs import self_pairs

ROBOT = [f"--{name}={path}" for name, path in RobotFiles.in_folder(DEMO_ARM)._asdict().items()]
SCENE, REQUEST = f"--scene={DEMO_ARM / 'scene.yaml'}", f"--request={DEMO_ARM / 'request.yaml'}"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sweep(*times):
    """Another planner's motion: the first joint goes from -1 to 1, resting at each of these times."""
    q = np.tile([0, 0.5, 1.4, -0.33, -1.57, 0], (len(times), 1))
    q[:, 0] = np.linspace(-1, 1, len(times))
    ep.save_trajectory(ep.Trajectory(DEMO_JOINTS, times, q, 0 * q, 0 * q), "theirs.yaml")
    return "--trajectory=theirs.yaml"


def test_certify_proves_or_says_when_the_referee_sees_contact(demo_referee, capsys):
    assert main(["certify", *ROBOT, sweep(0, 4)]) == 0
    assert "caveat" not in capsys.readouterr().err
    assert main(["certify", *ROBOT, SCENE, sweep(0, 4)]) == 1
    time = float(re.search(r"obstacle 'wall' come closer than 2.0 mm at ([\d.]+) s", capsys.readouterr().err)[1])
    names, *points = referee.read_trajectory("theirs.yaml")
    demo_referee.set_scene(referee.read_yaml(DEMO_ARM / "scene.yaml"))
    near = referee.controller_spline(*map(np.array, points))(time + np.linspace(-0.02, 0.02, 9))
    assert any(demo_referee.contact(dict(zip(names, q, strict=True))) for q in near)


def test_certify_places_a_passed_limit_and_still_judges_the_path(capsys):
    assert main(["certify", *ROBOT, sweep(0, 3, 3.2, 6)]) == 1
    assert re.search(r"(?s)jerk of 'shoulder_pan' .* after 3.000 s.*path is proven clear", capsys.readouterr().err)
    assert main(["certify", *ROBOT, SCENE, sweep(0, 3, 3.2, 6)]) == 1
    assert re.search(r"(?s)jerk of 'shoulder_pan'.*obstacle 'wall'", capsys.readouterr().err)
    assert main(["certify", *ROBOT, sweep(0, 4), "--payload", "tool0", "60"]) == 1
    assert "[OVERLOADED]" in capsys.readouterr().err


def test_a_saved_failure_fails_alike_with_no_other_file(capsys):
    assert main(["plan", *ROBOT, SCENE, REQUEST, "--duration=0.1", "--out=out.yaml", "--save-failure=failed.yaml"]) == 1
    first = capsys.readouterr().err
    assert main(["plan", "--request=failed.yaml", "--out=out.yaml"]) == 1
    assert capsys.readouterr().err == first
    for extra, cause in ((ROBOT, "holds its robot"), ([SCENE], "holds its scene")):
        assert main(["plan", "--request=failed.yaml", "--out=out.yaml", *extra]) == 2
        assert cause in capsys.readouterr().err
    assert main(["plan", "--request=failed.yaml", "--duration=3", "--out=again.yaml"]) == 0
    assert main(["plan", *ROBOT, SCENE, REQUEST, "--duration=3", "--out=out.yaml"]) == 0
    assert Path("again.yaml").read_bytes() == Path("out.yaml").read_bytes()
    assert main(["certify", "--request=failed.yaml", "--trajectory=out.yaml"]) == 0


def first_files(urdf):
    assert main(["check", f"--urdf={urdf}", "--write-srdf=new.srdf", "--write-limits=new.yaml"]) == 0
    bare, robot = ep.load_robot(urdf), ep.load_robot(urdf, "new.srdf", "new.yaml")
    assert np.array_equal(self_pairs(robot, Geometry(robot)), self_pairs(bare, Geometry(bare)))
    assert (robot.limits, robot.assumed_limits) == (bare.limits, bare.assumed_limits)
    assert not robot.semantics.pairs_assumed
    return robot


def test_the_first_files_change_nothing_until_they_are_filled_in(capsys):
    urdf = shutil.copy(DEMO_ARM / "demo_arm.urdf", "arm.urdf")
    assert first_files(urdf).groups == {"arm": DEMO_JOINTS}
    assert referee.Referee(urdf, "new.srdf", "new.yaml").contact({}) is None
    Path("new.yaml").write_text(Path("new.yaml").read_text().replace("false", "true"))
    with pytest.raises(ep.InputError, match="give a positive limit"):
        ep.load_robot(urdf, limits="new.yaml")
    assert main(["check", f"--urdf={urdf}", "--write-limits=new.yaml"]) == 2
    assert "may have been filled in" in capsys.readouterr().err


def test_each_branch_gets_a_group(tmp_path):
    robot = first_files(made_robots.two_arms(tmp_path).urdf)
    *chains, whole = robot.groups.values()
    assert len(chains) >= 2 and sorted(sum(chains, ())) == sorted(whole) == sorted(robot.joint_names)


def test_odd_names_stay_text_in_the_first_files():
    name = "a &lt;b&gt; --&gt; &quot;c&quot;: no"
    Path("odd.urdf").write_text(
        tiny.xml(tiny.link("base"), tiny.link(name, tiny.CUBE), tiny.joint(name, "revolute", "base", name))
    )
    assert first_files("odd.urdf").groups == {"arm": ('a <b> --> "c": no',)}
