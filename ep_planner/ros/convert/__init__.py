"""ROS messages to and from the library's types. Nothing here subscribes or publishes.

Of `ros`, it may import `runtime`.
"""
