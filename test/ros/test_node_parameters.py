"""Parameters as people type them, read by a real rclpy node from a file."""

import os

import pytest
import rclpy
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from ep_planner.errors import InputError
from ep_planner.ros.demo.sandbox import isolation
from ep_planner.ros.parameters import configure, guard_speed_cap
from ep_planner.ros.runtime.declaring import declare


@pytest.fixture
def node_with(tmp_path):
    if not rclpy.ok():
        os.environ.update(isolation())
        rclpy.init()
    nodes = []

    def make(lines):
        path = tmp_path / "parameters.yaml"
        path.write_text(f"/**:\n  ros__parameters: {{{lines}}}\n")
        nodes.append(Node("configured", cli_args=["--ros-args", "--params-file", str(path)]))
        return nodes[-1]

    yield make
    for node in nodes:
        node.destroy_node()


def test_whole_numbers_need_no_decimal_point(node_with):
    node = node_with("max_speed_scale: 1, points: {timeout: 0}, margin: 2e-2, initial_positions: [0, -1]")
    values = configure(node).values
    assert [repr(values[name]) for name in ("max_speed_scale", "points.timeout", "margin")] == ["1.0", "0.0", "0.02"]
    assert repr(list(declare(node, "initial_positions", Parameter.Type.DOUBLE_ARRAY, ""))) == "[0.0, -1.0]"


@pytest.mark.parametrize("lines", ["max_speed_scale: 50", "max_speed_scale: .nan", "margin: '0,02'", "execute: 1"])
def test_a_value_that_is_out_of_range_or_of_another_kind_is_refused(node_with, lines):
    with pytest.raises(ParameterException, match=lines.split(":")[0]):
        configure(node_with(lines))


@pytest.mark.parametrize(
    ("lines", "meant"),
    [
        ("obstacles: {requierd: true}", "obstacles.required"),
        ("points_timeout: 0.2", "points.timeout"),
        ("Perception_Error: 0.05", "perception_error"),
        ("use_simtime: true", "use_sim_time"),
    ],
)
def test_a_misspelt_name_is_refused(node_with, lines, meant):
    with pytest.raises(InputError, match=f"is it '{meant}'"):
        configure(node_with(lines))


def test_the_parameters_of_other_nodes_draw_a_warning(node_with, capfd):
    configure(node_with("update_rate: 500, robot_description: '<robot/>', use_sim_time: false"))
    assert "have no effect: ['robot_description', 'update_rate']" in capfd.readouterr().err


def test_the_speed_cap_alone_may_change_and_never_above_its_first_value(node_with):
    node = node_with("max_speed_scale: 0.5")
    guard_speed_cap(node, configure(node).settings.max_speed_scale)
    for value, allowed in ((0.2, True), (0.5, True), (0.51, False), (0.0, False), (float("nan"), False)):
        assert node.set_parameters([Parameter("max_speed_scale", value=value)])[0].successful == allowed, value
    assert not node.set_parameters([Parameter("execute", value=True)])[0].successful
