"""Tests that need a full ROS 2 install: `make test-full` runs them. What is missing makes them fail, never skip."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "ros"))

from mock_robot import MockRobot
from ros_cell import open_cell


@pytest.fixture(scope="module")
def mock_robot(tmp_path_factory):
    """The demo arm at HOME on ros2_control's mock hardware. `mock_robot.cell` is a client in its namespace."""
    folder = tmp_path_factory.mktemp("robot")
    with open_cell(folder) as cell:
        yield MockRobot(cell, folder)
