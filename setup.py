"""`pip install .` gives the library and the command line, with no ROS. colcon builds from CMakeLists.txt instead."""

from setuptools import setup

setup()
