"""The ROS 2 nodes. They convert, call and publish; what to do is decided in `ep_planner.execution`.

It may import every other package but `cli`, and is the only one that imports ROS.
"""
