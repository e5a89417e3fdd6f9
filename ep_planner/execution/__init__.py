"""Supervising a motion, and a simulated arm. Nothing here imports ROS or reads a clock: time is an argument."""
