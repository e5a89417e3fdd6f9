"""Minimising a section's action from a seed: on fixed knots for one segment, and on free knots for several.

It imports seeds, timing, inverse kinematics and the costs. It proves nothing.
"""
