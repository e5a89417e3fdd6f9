<?xml version="1.0"?>
<!-- ur_moveit_config's own file needs an argument for the robot's name, which the planner does not read. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="ur">
  <xacro:include filename="$(find ur_moveit_config)/srdf/ur_macro.srdf.xacro"/>
  <xacro:ur_srdf/>
</robot>
