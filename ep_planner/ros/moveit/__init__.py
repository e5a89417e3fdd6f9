"""MoveIt's planning service and action, and the copy of move_group's planning scene.

Of `ros`, it may import `inputs`, `parameters`, `convert` and `runtime`.
"""
