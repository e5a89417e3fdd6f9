# A Franka Research 3 with its hand, behind franka_ros2 3.4, with no prefix. The SRDF is that of franka_description.
#   ros2 launch ep_planner planner.launch.py robot:=franka
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://franka_description/robots/fr3/fr3.srdf.xacro
    limits: package://ep_planner/config/franka_joint_limits.yaml
    group: fr3_arm
    tool_link: fr3_hand_tcp
    joint_state_topics: [franka/joint_states, franka_gripper/joint_states]  # the merged topic makes up what it lacks
