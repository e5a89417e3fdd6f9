<?xml version="1.0"?>
<!-- A six-axis arm of 0.85 m reach, proportioned like a 5 kg collaborative arm. At zero it stands upright. -->
<robot name="demo_arm">
  <material name="grey"><color rgba="0.75 0.76 0.78 1"/></material>
  <material name="blue"><color rgba="0.2 0.45 0.7 1"/></material>
  <material name="dark"><color rgba="0.2 0.2 0.22 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0.04"/><mass value="4"/>
      <inertia ixx="0.008" iyy="0.008" izz="0.011" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.04"/><geometry><cylinder radius="0.075" length="0.08"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 0 0.04"/><geometry><cylinder radius="0.075" length="0.08"/></geometry></collision>
  </link>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/><child link="shoulder"/>
    <origin xyz="0 0 0.085"/><axis xyz="0 0 1"/>
    <limit lower="-6.28" upper="6.28" velocity="3.0" effort="150"/>
  </joint>
  <link name="shoulder">
    <inertial>
      <origin xyz="0 0 0.07"/><mass value="3.5"/>
      <inertia ixx="0.009" iyy="0.009" izz="0.006" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.06" length="0.14"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.06" length="0.14"/></geometry></collision>
  </link>

  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/>
    <origin xyz="0 0.13 0.08"/><axis xyz="0 1 0"/>
    <limit lower="-3.1" upper="3.1" velocity="3.0" effort="150"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.2"/><mass value="8"/>
      <inertia ixx="0.24" iyy="0.24" izz="0.013" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.06" length="0.13"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.06" length="0.13"/></geometry></collision>
    <visual><origin xyz="0 0 0.21"/><geometry><cylinder radius="0.045" length="0.34"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 0.21"/><geometry><cylinder radius="0.045" length="0.34"/></geometry></collision>
    <visual><origin xyz="0 0 0.42" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.052" length="0.13"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0 0.42" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.052" length="0.13"/></geometry></collision>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/>
    <origin xyz="0 -0.12 0.42"/><axis xyz="0 1 0"/>
    <limit lower="-2.8" upper="2.8" velocity="3.0" effort="150"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.22"/><mass value="2.5"/>
      <inertia ixx="0.06" iyy="0.06" izz="0.003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.05" length="0.1"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.05" length="0.1"/></geometry></collision>
    <visual><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.036" length="0.32"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.036" length="0.32"/></geometry></collision>
    <visual><origin xyz="0 0.01 0.39" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.038" length="0.1"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0.01 0.39" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.038" length="0.1"/></geometry></collision>
  </link>

  <joint name="wrist_1" type="revolute">
    <parent link="forearm"/><child link="wrist_1_link"/>
    <origin xyz="0 0.105 0.39"/><axis xyz="0 1 0"/>
    <limit lower="-6.28" upper="6.28" velocity="3.2" effort="28"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 0 0.005"/><mass value="1.2"/>
      <inertia ixx="0.0015" iyy="0.0015" izz="0.0009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.005"/><geometry><cylinder radius="0.038" length="0.105"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 0.005"/><geometry><cylinder radius="0.038" length="0.105"/></geometry></collision>
  </link>

  <joint name="wrist_2" type="revolute">
    <parent link="wrist_1_link"/><child link="wrist_2_link"/>
    <origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-6.28" upper="6.28" velocity="3.2" effort="28"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0.005 0"/><mass value="1.2"/>
      <inertia ixx="0.0015" iyy="0.0009" izz="0.0015" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.005 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.038" length="0.105"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0.005 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.038" length="0.105"/></geometry></collision>
  </link>

  <joint name="wrist_3" type="revolute">
    <parent link="wrist_2_link"/><child link="flange"/>
    <origin xyz="0 0.062 0"/><axis xyz="0 1 0"/>
    <limit lower="-6.28" upper="6.28" velocity="3.2" effort="28"/>
  </joint>
  <link name="flange">
    <inertial>
      <origin xyz="0 0.015 0"/><mass value="0.3"/>
      <inertia ixx="0.0001" iyy="0.00015" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.015 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.032" length="0.03"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0.015 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.032" length="0.03"/></geometry></collision>
  </link>

  <joint name="gripper_mount" type="fixed">
    <parent link="flange"/><child link="gripper"/>
    <origin xyz="0 0.03 0" rpy="-1.5707963 0 0"/>
  </joint>
  <link name="gripper">
    <inertial>
      <origin xyz="0 0 0.035"/><mass value="0.7"/>
      <inertia ixx="0.0006" iyy="0.0009" izz="0.0006" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.025"/><geometry><box size="0.09 0.05 0.05"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 0 0.025"/><geometry><box size="0.09 0.05 0.05"/></geometry></collision>
    <visual><origin xyz="0.033 0 0.08"/><geometry><box size="0.012 0.025 0.06"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0.033 0 0.08"/><geometry><box size="0.012 0.025 0.06"/></geometry></collision>
    <visual><origin xyz="-0.033 0 0.08"/><geometry><box size="0.012 0.025 0.06"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="-0.033 0 0.08"/><geometry><box size="0.012 0.025 0.06"/></geometry></collision>
  </link>

  <joint name="tool_point" type="fixed">
    <parent link="gripper"/><child link="tool0"/>
    <origin xyz="0 0 0.1"/>
  </joint>
  <link name="tool0"/>
</robot>
