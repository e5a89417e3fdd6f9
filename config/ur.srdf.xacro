<?xml version="1.0"?>
<!-- ur_moveit_config's own file needs an argument for the robot's name. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="ur">
  <xacro:arg name="name" default="ur"/>
  <xacro:include filename="$(find ur_moveit_config)/srdf/ur.srdf.xacro"/>
</robot>
