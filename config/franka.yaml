# A Franka Research 3 with its hand, behind franka_ros2 3.4, with no prefix. The SRDF is that of franka_description.
#   ros2 launch ep_planner planner.launch.py params_file:=<this file> controller:=fr3_arm_controller fixed_frame:=base
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://franka_description/robots/fr3/fr3.srdf.xacro
    limits: package://ep_planner/config/franka_joint_limits.yaml
    group: fr3_arm
    tool_link: fr3_hand_tcp
