"""Inverse kinematics, and the valid configurations that it finds for a goal.

It imports the problem and the costs.
"""
