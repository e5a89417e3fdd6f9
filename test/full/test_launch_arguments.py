"""What planner.launch.py makes of awkward arguments, as the real node reports it. No robot is needed for that."""

import pytest
from launching import alive, launched
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from ros_cell import open_cell

BOLD = "ros__parameters: {execute: true, max_speed_scale: 0.9, obstacles: {required: true}}"
CAUTIOUS = {"execute": False, "max_speed_scale": 0.05}


def parameters(folder, sections, names, **arguments):
    """Of a node that is launched with a file of these sections, in which NS stands for its namespace."""
    with open_cell(folder) as cell:
        file, log, namespace = folder / "my 'own' file.yaml", folder / "launch.log", cell.get_namespace()
        file.write_text(sections.replace("NS", namespace[1:]))
        with launched("planner.launch.py", log, namespace=namespace, params_file=file, **arguments):
            cell.check, client = alive(log), cell.create_client(GetParameters, "ep_planner/get_parameters")
            cell.wait(client.service_is_ready, "the node")
            answer = cell.response(client.call_async(GetParameters.Request(names=list(names))), "its parameters")
    return dict(zip(names, map(parameter_value_to_python, answer.values), strict=True))


@pytest.mark.parametrize(
    "sections",
    [
        f"/NS/ep_planner: {{ros__parameters: {{margin: 0.02}}}}\n/**/ep_planner: {{{BOLD}}}",
        f"NS:\n  ep_planner: {{{BOLD}}}",
        f"/*/ep_planner: {{{BOLD}}}",
        f"/**: {{{BOLD}}}\n/**/planner_server: {{ros__parameters: {{margin: 0.02}}}}",
    ],
    ids=["two sections", "nested", "one wildcard", "all nodes and another"],
)
def test_arguments_override_the_file_however_it_names_the_node(tmp_path, sections):
    expected = CAUTIOUS | {"obstacles.required": True}
    assert parameters(tmp_path, sections, expected, **CAUTIOUS) == expected


def test_a_robots_configuration_lies_under_the_file_and_the_arguments(tmp_path):
    expected = {
        "group": "fr3_arm",
        "joint_state_topics": ["franka/joint_states", "franka_gripper/joint_states"],
        "tool_link": "cup",
        "limits": "mine.yaml",
        "xacro_args": "hand:=false ee_id:=none",
    }
    sections, given = (
        "/**: {ros__parameters: {tool_link: cup}}",
        {name: expected[name] for name in ("limits", "xacro_args")},
    )
    assert parameters(tmp_path, sections, expected, robot="franka", **given) == expected


def test_a_launch_whose_node_dies_fails(tmp_path):
    log = tmp_path / "launch.log"
    with (
        open_cell(tmp_path) as cell,
        launched("planner.launch.py", log, namespace=cell.get_namespace(), urdf="absent.urdf") as launch,
    ):
        assert launch.wait(120) != 0
    assert "absent.urdf" in log.read_text() and "has died with the exit status 2" in log.read_text()


def test_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    given = {"group": "y", "tool_link": "1e3", "srdf": 'a: "b" #$(c) \\ é.srdf', "limits": "~/007"}
    assert parameters(tmp_path, f"/**: {{{BOLD}}}", given, **given) == given | {"limits": f"{tmp_path}/007"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"params_file": "absent.yaml"}, "absent.yaml"),
        ({"params_file": "bare.yaml", "namespace": "left"}, "for ['/ep_planner'], but none for /left/ep_planner"),
        ({"params_file": "shared.yaml", "namespace": "left"}, "for ['/ep_planner'], but none for /left/ep_planner"),
        ({"params_file": "misspelt.yaml"}, "for ['/**/ep_planer'], but none for /ep_planner"),
        ({"execute": "maybe"}, "execute is 'maybe'"),
        ({"max_speed_scale": "10%"}, "max_speed_scale is '10%'"),
        ({"robot": "abb"}, "robot is 'abb': give one of ['fanuc', "),
        ({"rviz": "please"}, "rviz is 'please'"),
        ({"controller": "arm controller"}, "arm controller/joint_trajectory"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_starts(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bare.yaml").write_text(f"ep_planner: {{{BOLD}}}")
    for file, name in (("shared.yaml", "ep_planner"), ("misspelt.yaml", "/**/ep_planer")):
        (tmp_path / file).write_text(f"/**: {{ros__parameters: {{use_sim_time: false}}}}\n{name}: {{{BOLD}}}")
    with open_cell(tmp_path), launched("planner.launch.py", tmp_path / "launch.log", **arguments) as launch:
        assert launch.wait(120) != 0
    log = (tmp_path / "launch.log").read_text()
    assert cause in log and "process started" not in log, log
