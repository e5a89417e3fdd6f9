"""Readers and writers: URDF, SRDF, limits, meshes, and MoveIt's messages as dictionaries or YAML.
It imports `planning` and the layers below that, and never ROS."""
