# A seven-axis Kinova Gen3 with a Robotiq 2F-85, behind ros2_kortex. The SRDF is that of its MoveIt configuration.
#   ros2 launch ep_planner planner.launch.py robot:=kinova
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://kinova_gen3_7dof_robotiq_2f_85_moveit_config/config/gen3.srdf
    limits: package://ep_planner/config/kinova_joint_limits.yaml
    group: manipulator
    tool_link: end_effector_link
