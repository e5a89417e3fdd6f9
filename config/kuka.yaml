# A six-axis KUKA KR arm behind kuka_drivers, with no prefix. The SRDF is that of kuka_kr_moveit_config.
#   ros2 launch ep_planner planner.launch.py robot:=kuka
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://ep_planner/config/kuka.srdf.xacro
    limits: package://ep_planner/config/kuka_joint_limits.yaml
    group: manipulator
    tool_link: tool0
