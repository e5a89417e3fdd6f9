"""Markers and paths for rviz.

Of `ros`, it may import `convert` and `runtime`.
"""
