"""ep_planner's own format, for what no ROS message can hold."""
