# A six-axis Yaskawa Motoman arm behind MotoROS2, with its default joint names. Call start_traj_mode before any goal.
#   ros2 launch ep_planner planner.launch.py robot:=yaskawa
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://ep_planner/config/yaskawa.srdf
    limits: package://ep_planner/config/yaskawa_joint_limits.yaml
    group: manipulator
    tool_link: tool0
    controller_profile: motoros2
