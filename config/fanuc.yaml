# A FANUC CRX behind fanuc_driver, with no prefix. fanuc_moveit_config's SRDFs exempt the same pairs for every CRX.
#   ros2 launch ep_planner planner.launch.py robot:=fanuc
# It has not been run on a real arm. planner.yaml has the other parameters.
/**/ep_planner:
  ros__parameters:
    srdf: package://fanuc_moveit_config/srdf/crx10ia.srdf
    limits: package://ep_planner/config/fanuc_joint_limits.yaml
    group: manipulator
    tool_link: flange
    controller_profile: fanuc
