<robot name="humanoid" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- SO(3)¹⁴: a person of 1.7 m and 66 kg, with a ball at every joint. The pelvis is fixed; x is ahead and z is up. -->

  <!-- A solid cylinder's inertia in a capsule's shape, from the joint along z. A negative length hangs down. -->
  <xacro:macro name="segment" params="joint link parent xyz mass radius length effort">
    <link name="${link}">
      <inertial>
        <origin xyz="0 0 ${length / 2}"/>
        <mass value="${mass}"/>
        <xacro:property name="across" value="${mass * (3 * radius**2 + length**2) / 12}"/>
        <inertia ixx="${across}" iyy="${across}" izz="${mass * radius**2 / 2}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision>
        <origin xyz="0 0 ${length / 2}"/>
        <geometry><capsule radius="${radius}" length="${fabs(length) - 2 * radius}"/></geometry>
      </collision>
    </link>
    <joint name="${joint}" type="ball">
      <parent link="${parent}"/>
      <child link="${link}"/>
      <origin xyz="${xyz}"/>
      <limit effort="${effort}" velocity="${0.4 if mass > 20 else 2}" acceleration="${1 if mass > 20 else 6}" jerk="60"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="limbs" params="side y">
    <xacro:segment joint="${side}_shoulder" link="${side}_upper_arm" parent="trunk" xyz="0 ${0.2 * y} 0.43"
                   mass="2" radius="0.045" length="-0.3" effort="60"/>
    <xacro:segment joint="${side}_elbow" link="${side}_forearm" parent="${side}_upper_arm" xyz="0 0 -0.3"
                   mass="1.2" radius="0.035" length="-0.26" effort="40"/>
    <xacro:segment joint="${side}_wrist" link="${side}_hand" parent="${side}_forearm" xyz="0 0 -0.26"
                   mass="0.4" radius="0.03" length="-0.16" effort="10"/>
    <xacro:segment joint="${side}_hip" link="${side}_thigh" parent="pelvis" xyz="0 ${0.09 * y} -0.06"
                   mass="7" radius="0.065" length="-0.42" effort="200"/>
    <xacro:segment joint="${side}_knee" link="${side}_shank" parent="${side}_thigh" xyz="0 0 -0.42"
                   mass="3.2" radius="0.05" length="-0.38" effort="150"/>
    <xacro:segment joint="${side}_ankle" link="${side}_foot" parent="${side}_shank" xyz="0 0 -0.38"
                   mass="1" radius="0.04" length="-0.1" effort="80"/>
  </xacro:macro>

  <link name="pelvis">
    <inertial>
      <mass value="8"/>
      <inertia ixx="0.06" iyy="0.03" izz="0.07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><box size="0.16 0.26 0.12"/></geometry></collision>
  </link>
  <xacro:segment joint="waist" link="trunk" parent="pelvis" xyz="0 0 0.04"
                 mass="24" radius="0.13" length="0.48" effort="200"/>
  <xacro:segment joint="neck" link="head" parent="trunk" xyz="0 0 0.48"
                 mass="4.5" radius="0.09" length="0.23" effort="20"/>
  <xacro:limbs side="left" y="1"/>
  <xacro:limbs side="right" y="-1"/>
</robot>
