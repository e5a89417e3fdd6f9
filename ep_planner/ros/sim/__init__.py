"""A node that stands in for a robot's driver and its trajectory controller.

Of `ros`, it may import `controllers`, `convert` and `runtime`.
"""
