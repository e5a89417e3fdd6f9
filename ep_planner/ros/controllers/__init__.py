"""The interfaces to a trajectory controller. Each is an `execution.control.controller.TrajectoryController`.

Of `ros`, it may import `convert` and `runtime`.
"""
