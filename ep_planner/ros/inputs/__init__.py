"""The node's inputs: joint states, obstacles, point clouds, TF and the robot's description.

Of `ros`, it may import `parameters`, `convert` and `runtime`.
"""
