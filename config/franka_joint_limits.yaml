# Ranges and velocities come from the URDF. The accelerations are those of franka_fr3_moveit_config.
# That gives no jerks: these reach full acceleration in 50 ms.
joint_limits:
  fr3_joint1: {has_acceleration_limits: true, max_acceleration: 3.75, has_jerk_limits: true, max_jerk: 75.0}
  fr3_joint2: {has_acceleration_limits: true, max_acceleration: 1.875, has_jerk_limits: true, max_jerk: 37.5}
  fr3_joint3: {has_acceleration_limits: true, max_acceleration: 2.5, has_jerk_limits: true, max_jerk: 50.0}
  fr3_joint4: {has_acceleration_limits: true, max_acceleration: 3.125, has_jerk_limits: true, max_jerk: 62.5}
  fr3_joint5: {has_acceleration_limits: true, max_acceleration: 3.75, has_jerk_limits: true, max_jerk: 75.0}
  fr3_joint6: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
  fr3_joint7: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
