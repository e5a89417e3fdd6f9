"""Runs goals on an arm: the supervisor, and the planning, watching and braking of each motion. Time is an argument.

It may import `planning` and all below that, and never ROS.
"""
