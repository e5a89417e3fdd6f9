<?xml version="1.0"?>
<!-- kuka_kr_moveit_config's own file needs an argument for the robot's name. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="kuka">
  <xacro:arg name="robot_name" default="kuka"/>
  <xacro:include filename="$(find kuka_kr_moveit_config)/srdf/kr_arm.srdf.xacro"/>
</robot>
