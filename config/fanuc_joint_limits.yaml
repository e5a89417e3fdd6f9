# Ranges and velocities come from the URDF. The accelerations are those of fanuc_moveit_config.
# That gives no jerks: these reach full acceleration in 50 ms.
joint_limits:
  J1: {has_acceleration_limits: true, max_acceleration: 0.4, has_jerk_limits: true, max_jerk: 8.0}
  J2: {has_acceleration_limits: true, max_acceleration: 0.4, has_jerk_limits: true, max_jerk: 8.0}
  J3: {has_acceleration_limits: true, max_acceleration: 0.4, has_jerk_limits: true, max_jerk: 8.0}
  J4: {has_acceleration_limits: true, max_acceleration: 1.0, has_jerk_limits: true, max_jerk: 20.0}
  J5: {has_acceleration_limits: true, max_acceleration: 1.0, has_jerk_limits: true, max_jerk: 20.0}
  J6: {has_acceleration_limits: true, max_acceleration: 1.0, has_jerk_limits: true, max_jerk: 20.0}
