# A Universal Robots arm behind ur_robot_driver, with no tf_prefix. The SRDF is that of ur_moveit_config.
#   ros2 launch ep_planner planner.launch.py robot:=ur
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://ep_planner/config/ur.srdf.xacro
    limits: package://ep_planner/config/ur_joint_limits.yaml
    group: ur_manipulator
    tool_link: tool0
