# Ranges and velocities come from the URDF. The accelerations are those of ur_moveit_config.
# That gives no jerks: these reach full acceleration in 50 ms.
joint_limits:
  shoulder_pan_joint: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
  shoulder_lift_joint: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
  elbow_joint: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
  wrist_1_joint: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
  wrist_2_joint: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
  wrist_3_joint: {has_acceleration_limits: true, max_acceleration: 5.0, has_jerk_limits: true, max_jerk: 100.0}
