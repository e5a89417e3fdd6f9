<robot name="pointing_arm">
  <!-- SO(2)² × S²: two endless hinges about the vertical, and a wand that points anywhere. -->
  <link name="base"/>
  <link name="upper">
    <collision>
      <origin xyz="0.2 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder radius="0.03" length="0.4"/></geometry>
    </collision>
  </link>
  <link name="fore">
    <collision>
      <origin xyz="0.15 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder radius="0.025" length="0.3"/></geometry>
    </collision>
  </link>
  <link name="wand">
    <collision>
      <origin xyz="0 0 0.15"/>
      <geometry><cylinder radius="0.015" length="0.3"/></geometry>
    </collision>
  </link>
  <joint name="shoulder" type="continuous">
    <parent link="base"/>
    <child link="upper"/>
    <axis xyz="0 0 1"/>
    <limit velocity="2" acceleration="5" jerk="100"/>
  </joint>
  <joint name="elbow" type="continuous">
    <parent link="upper"/>
    <child link="fore"/>
    <origin xyz="0.4 0 0.06"/>
    <axis xyz="0 0 1"/>
    <limit velocity="2" acceleration="5" jerk="100"/>
  </joint>
  <joint name="wrist" type="pointing">
    <parent link="fore"/>
    <child link="wand"/>
    <origin xyz="0.3 0 0.05"/>
    <limit velocity="3" acceleration="10" jerk="200"/>
  </joint>
</robot>
