# Velocities come from the URDF. The accelerations are those of franka_fr3_moveit_config, but for joint 6's.
# That gives no jerks: these reach full acceleration in 50 ms.
#
# libfranka allows the speed sqrt(2 d x) - c at a distance x from the end of a range. A motion that comes to rest m short
# of that end, with accelerations of at most a, keeps this if m >= c² / (2 (d - a)). So each range here is narrower by
# that much, and by 0.01 for a start a little outside it. Raising an acceleration needs a narrower range.
joint_limits:
  fr3_joint1:
    {min_position: -2.719, max_position: 2.719,
     has_acceleration_limits: true, max_acceleration: 3.75, has_jerk_limits: true, max_jerk: 75.0}
  fr3_joint2:
    {min_position: -1.753, max_position: 1.753,
     has_acceleration_limits: true, max_acceleration: 1.875, has_jerk_limits: true, max_jerk: 37.5}
  fr3_joint3:
    {min_position: -2.876, max_position: 2.876,
     has_acceleration_limits: true, max_acceleration: 2.5, has_jerk_limits: true, max_jerk: 50.0}
  fr3_joint4:
    {min_position: -2.986, max_position: -0.208,
     has_acceleration_limits: true, max_acceleration: 3.125, has_jerk_limits: true, max_jerk: 62.5}
  fr3_joint5:
    {min_position: -2.795, max_position: 2.795,
     has_acceleration_limits: true, max_acceleration: 3.75, has_jerk_limits: true, max_jerk: 75.0}
  fr3_joint6:
    {min_position: 0.592, max_position: 4.469,
     has_acceleration_limits: true, max_acceleration: 4.0, has_jerk_limits: true, max_jerk: 80.0}
  fr3_joint7:
    {min_position: -3.004, max_position: 3.004,
     has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
